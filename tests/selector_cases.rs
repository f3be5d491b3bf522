//! Runs selector cases extracted from Apache ActiveMQ's tests. They are not part of this project:
//! `SELECTOR_CASES=<file> cargo test --test selector_cases`.

use std::collections::HashMap;

use jmsgate::error::Kind;
use jmsgate::selector::{Fields, Header, Limits, Number, Operand, Selector};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
struct Suite {
    messages: HashMap<String, Sample>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    message: String,
    selector: String,
    expect: Outcome,
    standard: bool,
    disputed: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    True,
    False,
    Unknown,
    Invalid,
}

/// Not a `Message`, whose id cannot be free text.
#[derive(Deserialize)]
struct Sample {
    headers: HashMap<String, String>,
    properties: HashMap<String, Property>,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
enum Property {
    Boolean(bool),
    #[serde(alias = "byte", alias = "short")]
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    String(String),
}

impl Fields for Sample {
    fn header(&self, header: Header) -> Operand<'_> {
        let found = self.headers.iter().find(|(name, _)| Header::named(name) == Some(header));
        found.map_or(Operand::Null, |(_, text)| Operand::String(text))
    }

    fn property(&self, name: &str) -> Operand<'_> {
        match self.properties.get(name) {
            None => Operand::Null,
            Some(Property::Boolean(value)) => Operand::Boolean(*value),
            Some(Property::Int(value)) => Operand::Number(Number::Int(*value)),
            Some(Property::Long(value)) => Operand::Number(Number::Long(*value)),
            Some(Property::Float(value)) => Operand::Number(Number::Float(*value)),
            Some(Property::Double(value)) => Operand::Number(Number::Double(*value)),
            Some(Property::String(text)) => Operand::String(text),
        }
    }
}

fn outcome(selector: &str, sample: &Sample) -> Outcome {
    match Selector::parse(selector, Limits::CEILING).map(|selector| selector.evaluate(sample)) {
        Ok(Some(true)) => Outcome::True,
        Ok(Some(false)) => Outcome::False,
        Ok(None) => Outcome::Unknown,
        Err(error) if matches!(error.kind, Kind::BadSelector { .. }) => Outcome::Invalid,
        Err(error) => panic!("{selector}: {error}"),
    }
}

#[test]
fn every_standard_undisputed_case_passes() {
    let path = std::env::var("SELECTOR_CASES").expect("set SELECTOR_CASES to the file of cases");
    let json = std::fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let Suite { messages, mut cases } = serde_json::from_slice(&json).unwrap();
    cases.retain(|case| case.standard && case.disputed.is_none());
    assert!(!cases.is_empty(), "{path} has no cases to run");

    let mut failures = Vec::new();
    for Case { message, selector, expect, .. } in &cases {
        let got = outcome(selector, &messages[message]);
        if got != *expect {
            failures.push(format!("{selector} on {message}: {got:?}, not {expect:?}"));
        }
    }
    println!("{} of {} cases pass", cases.len() - failures.len(), cases.len());
    assert!(failures.is_empty(), "{failures:#?}");
}
