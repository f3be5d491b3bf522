//! What a selector can see of a message.

use std::cell::OnceCell;

use super::Number;
use crate::message::{Message, MessageId, Text, Value};

/// The headers and properties that a selector is evaluated against.
pub trait Fields {
    fn header(&self, header: Header) -> Operand<'_>;

    fn property(&self, name: &str) -> Operand<'_>;
}

/// An identifier that does not name an ordinary property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    CorrelationId,
    DeliveryCount,
    DeliveryMode,
    GroupId,
    MessageId,
    Priority,
    Timestamp,
    Type,
}

impl Header {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "JMSCorrelationID" => Self::CorrelationId,
            "JMSXDeliveryCount" => Self::DeliveryCount,
            "JMSDeliveryMode" => Self::DeliveryMode,
            "JMSXGroupID" => Self::GroupId,
            "JMSMessageID" => Self::MessageId,
            "JMSPriority" => Self::Priority,
            "JMSTimestamp" => Self::Timestamp,
            "JMSType" => Self::Type,
            _ => return None,
        })
    }
}

/// The value of a field, or of a part of a selector.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// A missing field, or an unknown result.
    Null,
    Boolean(bool),
    Number(Number),
    String(&'a str),
    /// The result of arithmetic on a string or a boolean. Every comparison with it is false.
    Mismatch,
}

impl<'a> From<&'a Value> for Operand<'a> {
    fn from(value: &'a Value) -> Self {
        match *value {
            Value::Boolean(value) => Self::Boolean(value),
            Value::Byte(value) => Self::Number(Number::Int(value.into())),
            Value::Short(value) => Self::Number(Number::Int(value.into())),
            Value::Int(value) => Self::Number(Number::Int(value)),
            Value::Long(value) => Self::Number(Number::Long(value)),
            Value::Float(value) => Self::Number(Number::Float(value)),
            Value::Double(value) => Self::Number(Number::Double(value)),
            Value::String(ref text) => Self::String(text),
        }
    }
}

/// A [`Message`], and the two fields that it does not hold as a selector needs them.
pub(super) struct MessageFields<'a> {
    message: &'a Message,
    delivery_count: u32,
    /// Written only if the selector asks for it.
    id_text: OnceCell<[u8; MessageId::LEN]>,
}

impl<'a> MessageFields<'a> {
    pub fn new(message: &'a Message, delivery_count: u32) -> Self {
        Self { message, delivery_count, id_text: OnceCell::new() }
    }

    fn id_text(&self) -> Operand<'_> {
        if let Some(id) = &self.message.provider_id {
            return Operand::String(id);
        }
        let bytes = self.id_text.get_or_init(|| {
            let mut bytes = [0; MessageId::LEN];
            self.message.id.encode(&mut bytes);
            bytes
        });
        str::from_utf8(bytes).map_or(Operand::Null, Operand::String)
    }
}

impl Fields for MessageFields<'_> {
    fn header(&self, header: Header) -> Operand<'_> {
        fn text(text: &Option<Text>) -> Operand<'_> {
            text.as_deref().map_or(Operand::Null, Operand::String)
        }
        let int = |value: u32| Operand::Number(Number::Int(value.try_into().unwrap_or(i32::MAX)));
        let message = self.message;
        match header {
            Header::CorrelationId => text(&message.correlation_id),
            Header::DeliveryCount => int(self.delivery_count),
            Header::DeliveryMode if message.persistent => Operand::String("PERSISTENT"),
            Header::DeliveryMode => Operand::String("NON_PERSISTENT"),
            Header::GroupId => text(&message.group),
            Header::MessageId => self.id_text(),
            Header::Priority => int(message.priority.into()),
            Header::Timestamp => {
                Operand::Number(Number::Long(message.timestamp.0.try_into().unwrap_or(i64::MAX)))
            }
            Header::Type => text(&message.jms_type),
        }
    }

    fn property(&self, name: &str) -> Operand<'_> {
        self.message.properties.get(name).map_or(Operand::Null, Operand::from)
    }
}
