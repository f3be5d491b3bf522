//! Any text is a selector that can be evaluated, or is refused at a position within it.

#![no_main]

use jmsgate::error::Kind;
use jmsgate::message::{Address, Message, MessageId, Timestamp, Value};
use jmsgate::selector::{Limits, Selector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let properties = [
        ("s", Value::String("a_é%b".into())),
        ("i", Value::Int(i32::MIN)),
        ("l", Value::Long(i64::MAX)),
        ("f", Value::Float(f32::MAX)),
        ("d", Value::Double(-0.0)),
        ("b", Value::Boolean(true)),
    ];
    let message = Message {
        correlation_id: Some("c".into()),
        properties: properties.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        ..Message::new(MessageId(1), Address::parse("queue/q").unwrap(), Timestamp(1))
    };
    match Selector::parse(text, Limits::CEILING) {
        Ok(selector) => {
            // The broker's index must never hide a message that the selector would take.
            let indexed =
                selector.correlation_ids().is_none_or(|ids| ids.iter().any(|id| id == "c"));
            assert!(!selector.matches(&message, 1) || indexed);
            // A subscription's selector is stored as its text.
            assert_eq!(Selector::parse(selector.text(), Limits::CEILING), Ok(selector));
        }
        Err(error) => assert!(
            matches!(error.kind, Kind::BadSelector { position } if position <= text.chars().count())
        ),
    }
});
