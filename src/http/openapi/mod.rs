//! The OpenAPI document, made from the routes and the table of options.

mod operation;
mod schemas;
mod security;

use utoipa::openapi::{InfoBuilder, License, OpenApiBuilder, Paths};

pub(super) use operation::{Answer, Operation};

use super::routes;

const ABOUT: &str = "The JMS messaging model over plain HTTP.\n\n\
    An address is `queue/<name>` or `topic/<name>`. Every option is a query parameter, or the same \
    name as a header with `JMS-` before it. A duration has a unit, as in `500ms`, `30s`, `5m`, \
    `12h` or `7d`. Every error is an RFC 9457 problem document.";

/// The document as it is served and checked in.
pub fn document() -> String {
    let mut paths = Paths::new();
    for route in routes::all() {
        route.operation.add_to(&mut paths, route.needs);
    }
    let mut license = License::new(env!("CARGO_PKG_LICENSE"));
    license.identifier = Some(license.name.clone());
    let info = InfoBuilder::new()
        .title(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(ABOUT))
        .license(Some(license));
    let mut components = schemas::all();
    components.add_security_schemes_from_iter(security::schemes());
    let document = OpenApiBuilder::new().info(info).paths(paths).components(Some(components));
    document.build().to_pretty_json().expect("the document is plain data") + "\n"
}
