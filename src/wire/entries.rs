//! Map and stream bodies as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{json, properties, within};
use crate::error::{Kind, Result};
use crate::message::{Text, Value};

/// An entry of a map or a stream, which has three more types than a property.
#[derive(Debug, PartialEq)]
pub enum Entry {
    Null,
    /// One UTF-16 unit.
    Char(char),
    Bytes(Vec<u8>),
    Value(Value),
}

fn read(text: &str) -> Result<Entry> {
    if text == "null" {
        return Ok(Entry::Null);
    }
    if !text.starts_with('{') {
        return properties::read_value(text).map(Entry::Value);
    }
    let (tag, value) = properties::read_tag(text)?;
    let entry = match tag.as_str() {
        "char" => {
            json::string(value)?.parse().ok().filter(|c: &char| c.len_utf16() == 1).map(Entry::Char)
        }
        "bytes" => BASE64_STANDARD.decode(&*json::string(value)?).ok().map(Entry::Bytes),
        _ => Some(Entry::Value(properties::read_tagged(&tag, value)?)),
    };
    let why = "a char is a string of one UTF-16 unit, and bytes are a string in base64";
    entry.ok_or_else(|| Kind::BadBody.because(why))
}

pub fn each_of_map(body: &[u8], mut each: impl FnMut(&str, Entry)) -> Result<()> {
    json::members(json::text(body)?, |name, entry| {
        each(name, read(entry).map_err(|error| within(format!("map entry {name:?}"), error))?);
        Ok(())
    })
}

pub fn each_of_stream(body: &[u8], mut each: impl FnMut(Entry)) -> Result<()> {
    let mut place = 0;
    json::elements(json::text(body)?, |entry| {
        each(read(entry).map_err(|error| within(format!("stream[{place}]"), error))?);
        place += 1;
        Ok(())
    })
}

pub fn write_map(pairs: &[(Text, Entry)]) -> Vec<u8> {
    write_all(*b"{}", pairs, |out, (name, entry)| {
        json::write_string(out, name);
        out.push(b':');
        write(out, entry);
    })
}

pub fn write_stream(entries: &[Entry]) -> Vec<u8> {
    write_all(*b"[]", entries, write)
}

fn write_all<T>([open, close]: [u8; 2], items: &[T], write: impl Fn(&mut Vec<u8>, &T)) -> Vec<u8> {
    let mut out = vec![open];
    for (place, item) in items.iter().enumerate() {
        out.extend((place > 0).then_some(b','));
        write(&mut out, item);
    }
    out.push(close);
    out
}

fn write(out: &mut Vec<u8>, entry: &Entry) {
    match entry {
        Entry::Null => out.extend(b"null"),
        Entry::Char(c) => properties::write_tagged(out, "char", c),
        Entry::Bytes(bytes) => {
            properties::write_tagged(out, "bytes", &BASE64_STANDARD.encode(bytes))
        }
        Entry::Value(value) => properties::write_value(out, value),
    }
}
