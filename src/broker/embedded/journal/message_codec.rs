//! A message on disk: a head and then the body, each with a checksum of its own. So a selector can
//! read the head alone, and damage that comes after start-up is still caught.

use bytes::{Buf, BufMut, Bytes};

use super::fields::{GetFields, Malformed, PutFields};
use crate::message::{
    Address, MAX_PRIORITY, Message, MessageId, MessageType, Name, Source, Text, Timestamp, Value,
};

const TYPES: [MessageType; 6] = [
    MessageType::Message,
    MessageType::Text,
    MessageType::Bytes,
    MessageType::Map,
    MessageType::Stream,
    MessageType::Object,
];

/// What its place says is left out: a queue's name, the expiry and the delay.
pub fn encode(out: &mut Vec<u8>, message: &Message) {
    let start = out.len();
    out.put_u32_le(0);
    out.put_u32_le(crc32fast::hash(&message.body));
    out.put_u128_le(message.id.0);
    out.put_varint(message.timestamp.0);
    out.put_u8(TYPES.iter().take_while(|other| **other != message.message_type).count() as u8);
    out.put_u8(message.priority);
    put_address(out, Some(&message.destination).filter(|to| matches!(to, Address::Topic(_))));
    put_address(out, message.reply_to.as_ref());
    for text in [
        &message.content_type,
        &message.correlation_id,
        &message.jms_type,
        &message.group,
        &message.traceparent,
    ] {
        out.put_text(text.as_deref());
    }
    out.put_varint(message.properties.iter().len() as u64);
    for (name, value) in message.properties.iter() {
        out.put_text(Some(name));
        put_value(out, value);
    }
    out.put_varint(message.body.len() as u64);
    let checksum = crc32fast::hash(&out[start + 4..]);
    out[start..start + 4].copy_from_slice(&checksum.to_le_bytes());
    out.put_slice(&message.body);
}

/// A message without its body, and the length of that body, which comes next in `input`.
pub fn decode_head(input: &mut &[u8], holder: &Source) -> Result<(Message, usize), Malformed> {
    input.take_bytes(8)?;
    let id = MessageId(input.try_get_u128_le()?);
    let timestamp = Timestamp(input.varint()?);
    let message_type = *TYPES.get(usize::from(input.try_get_u8()?)).ok_or(Malformed)?;
    let priority = input.try_get_u8()?.min(MAX_PRIORITY);
    let destination =
        address(input)?.unwrap_or_else(|| Address::Queue(Name::trusted(holder.name())));
    let reply_to = address(input)?;
    let mut text = || Ok::<_, Malformed>(input.optional_text()?.map(Text::new));
    let (content_type, correlation_id, jms_type, group, traceparent) =
        (text()?, text()?, text()?, text()?, text()?);
    let properties = (0..input.varint::<u32>()?)
        .map(|_| Ok((Text::new(input.text()?), value(input)?)))
        .collect::<Result<_, Malformed>>()?;
    let message = Message {
        provider_id: None,
        message_type,
        content_type,
        priority,
        correlation_id,
        reply_to,
        jms_type,
        group,
        traceparent,
        properties,
        ..Message::new(id, destination, timestamp)
    };
    Ok((message, input.varint()?))
}

/// Decodes and checks a message by itself. `bytes` end with its head if `body_len` is `None`.
pub fn decode(
    bytes: &Bytes,
    body_len: Option<usize>,
    holder: &Source,
) -> Result<Message, Malformed> {
    let head_len = bytes.len().checked_sub(body_len.unwrap_or(0)).ok_or(Malformed)?;
    let (mut head, body) = bytes.split_at(head_len);
    let mut checksums = head;
    if checksums.try_get_u32_le()? != crc32fast::hash(checksums)
        || body_len.is_some() && checksums.try_get_u32_le()? != crc32fast::hash(body)
    {
        return Err(Malformed);
    }
    Ok(Message { body: bytes.slice(head_len..), ..decode_head(&mut head, holder)?.0 })
}

fn put_address(out: &mut Vec<u8>, address: Option<&Address>) {
    let Some(address) = address else { return out.put_u8(0) };
    out.put_u8(match address {
        Address::Queue(_) => 1,
        Address::Topic(_) => 2,
        Address::Inbox(_) => 3,
    });
    out.put_text(Some(address.name()));
}

fn address(input: &mut &[u8]) -> Result<Option<Address>, Malformed> {
    let kind = match input.try_get_u8()? {
        0 => return Ok(None),
        1 => Address::Queue,
        2 => Address::Topic,
        3 => Address::Inbox,
        _ => return Err(Malformed),
    };
    Ok(Some(kind(Name::trusted(input.text()?))))
}

fn put_value(out: &mut Vec<u8>, value: &Value) {
    let mut put = |tag: u8, bytes: &[u8]| {
        out.put_u8(tag);
        out.put_slice(bytes);
    };
    match value {
        Value::Boolean(value) => put(1, &[u8::from(*value)]),
        Value::Byte(value) => put(2, &value.to_le_bytes()),
        Value::Short(value) => put(3, &value.to_le_bytes()),
        Value::Int(value) => put(4, &value.to_le_bytes()),
        Value::Long(value) => put(5, &value.to_le_bytes()),
        Value::Float(value) => put(6, &value.to_le_bytes()),
        Value::Double(value) => put(7, &value.to_le_bytes()),
        Value::String(value) => {
            put(8, &[]);
            out.put_text(Some(value));
        }
    }
}

fn value(input: &mut &[u8]) -> Result<Value, Malformed> {
    Ok(match input.try_get_u8()? {
        1 => Value::Boolean(input.try_get_u8()? != 0),
        2 => Value::Byte(input.try_get_i8()?),
        3 => Value::Short(input.try_get_i16_le()?),
        4 => Value::Int(input.try_get_i32_le()?),
        5 => Value::Long(input.try_get_i64_le()?),
        6 => Value::Float(input.try_get_f32_le()?),
        7 => Value::Double(input.try_get_f64_le()?),
        8 => Value::String(input.text()?.into()),
        _ => return Err(Malformed),
    })
}
