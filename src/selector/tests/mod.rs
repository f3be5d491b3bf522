mod errors;
mod generated;
mod limits;
mod numbers;
mod rules;

use super::fields::MessageFields;
use super::{Limits, Selector};
use crate::message::{Address, Message, MessageId, Timestamp, Value};

const TRUE: Option<bool> = Some(true);
const FALSE: Option<bool> = Some(false);
const UNKNOWN: Option<bool> = None;

fn parse(text: &str) -> Selector {
    Selector::parse(text, Limits::CEILING).unwrap_or_else(|error| panic!("{text:.200}: {error}"))
}

/// It has a property of each type, and none named `absent`.
fn sample() -> Message {
    let id = MessageId(0x0190_0000_0000_7000_8000_0000_0000_00ab);
    let mut message =
        Message::new(id, Address::parse("queue/q").unwrap(), Timestamp(1_700_000_000_000));
    let properties = [
        ("yes", Value::Boolean(true)),
        ("no", Value::Boolean(false)),
        ("byte", Value::Byte(127)),
        ("short", Value::Short(32_767)),
        ("seven", Value::Int(7)),
        ("long", Value::Long(i32::MAX.into())),
        ("float", Value::Float(0.1)),
        ("double", Value::Double(0.1)),
        ("nan", Value::Double(f64::NAN)),
        ("city", Value::String("Oslo".into())),
        ("digit", Value::String("7".into())),
    ];
    message.properties = properties.into_iter().map(|(name, value)| (name.into(), value)).collect();
    message
}

/// The sample, with `text` as one more property.
fn with_text(text: &str) -> Message {
    let mut message = sample();
    message.properties = message.properties.with("text", Value::String(text.into()));
    message
}

/// Asserts that each selector has this value for the sample.
#[track_caller]
fn all_are(expected: Option<bool>, selectors: &[&str]) {
    let message = sample();
    for text in selectors {
        let selector = parse(text);
        assert_eq!(selector.evaluate(&MessageFields::new(&message, 1)), expected, "{text:.200}");
        assert_eq!(selector.matches(&message, 1), expected == TRUE, "{text:.200}");
    }
}
