//! The checked-in OpenAPI document is the one that the code generates.

use std::path::Path;

use jmsgate::http::openapi;
use serde_json::Value;

#[test]
fn the_checked_in_document_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi/openapi.json");
    let checked_in = std::fs::read_to_string(path).unwrap();
    assert!(
        checked_in.lines().eq(openapi::document().lines()),
        "the API has changed; run `cargo run -- openapi > openapi/openapi.json`"
    );
}

#[test]
fn every_reference_leads_somewhere() {
    let text = openapi::document();
    let document: Value = serde_json::from_str(&text).unwrap();
    let targets: Vec<_> =
        text.split(r##""$ref": "#"##).skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(targets.contains(&"/components/schemas/Problem"));
    for target in targets {
        assert!(document.pointer(target).is_some(), "{target}");
    }
}
