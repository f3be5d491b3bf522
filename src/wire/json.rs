//! Walks JSON one level at a time, leaving each value as the text it was sent as.
//!
//! That keeps numbers digit for digit, borrows instead of copying, and lets a caller stop at a
//! limit before the rest has taken any memory.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Error, Kind, Result};

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The text of a body that should be JSON.
pub fn text(body: &[u8]) -> Result<&str> {
    str::from_utf8(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body)).map_err(|error| {
        Kind::BadBody.because(format!("the body is not UTF-8 ({error}); save the JSON as UTF-8"))
    })
}

/// Calls `each` with the JSON text of every element of an array.
pub fn elements<'a>(json: &'a str, each: impl FnMut(&'a str) -> Result<()>) -> Result<()> {
    walk(json, "array", |reader, failure| reader.deserialize_seq(Elements { each, failure }))
}

/// Calls `each` with the name and the JSON text of every member of an object.
pub fn members<'a>(json: &'a str, each: impl FnMut(&str, &'a str) -> Result<()>) -> Result<()> {
    walk(json, "object", |reader, failure| reader.deserialize_map(Members { each, failure }))
}

/// The string that a value from [`elements`] or [`members`] stands for.
pub fn string(json: &str) -> Result<Cow<'_, str>> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => Ok(Cow::Borrowed(plain)),
        Some(_) => serde_json::from_str(json).map(Cow::Owned).map_err(|e| malformed("string", &e)),
        None => Err(Kind::BadBody.because("this must be a JSON string; put it in double quotes")),
    }
}

/// serde_json escapes byte by byte, so the usual cases are done here in runs.
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    // With no early exit, this compiles to vector instructions.
    let (rare, usual) = text.bytes().fold((false, false), |(rare, usual), b| {
        (rare | (b < 0x20) & (b != b'\n'), usual | (b == b'"') | (b == b'\\') | (b == b'\n'))
    });
    if rare {
        return write(out, text);
    }
    let (bytes, mut start) = (text.as_bytes(), 0);
    out.push(b'"');
    if usual {
        for at in memchr::memchr3_iter(b'"', b'\\', b'\n', bytes) {
            out.extend_from_slice(&bytes[start..at]);
            out.extend_from_slice(&[b'\\', if bytes[at] == b'\n' { b'n' } else { bytes[at] }]);
            start = at + 1;
        }
    }
    out.extend_from_slice(&bytes[start..]);
    out.push(b'"');
}

pub fn write(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("plain data is written to memory without fail");
}

pub fn malformed(wanted: &str, error: &serde_json::Error) -> Error {
    Kind::BadBody.because(format!("this is not a valid JSON {wanted}: {error}; correct it there"))
}

type Reader<'a> = serde_json::Deserializer<serde_json::de::StrRead<'a>>;

/// serde's errors carry only text, so a visitor leaves the caller's own error in `failure`.
fn walk<'a>(
    json: &'a str,
    wanted: &str,
    visit: impl FnOnce(&mut Reader<'a>, &mut Option<Error>) -> serde_json::Result<()>,
) -> Result<()> {
    let mut reader = Reader::from_str(json);
    let mut failure = None;
    let outcome = visit(&mut reader, &mut failure).and_then(|()| reader.end());
    outcome.map_err(|error| failure.unwrap_or_else(|| malformed(wanted, &error)))
}

fn stop<E: de::Error>(failure: &mut Option<Error>, error: Error) -> E {
    *failure = Some(error);
    E::custom("stopped")
}

struct Elements<'f, F> {
    each: F,
    failure: &'f mut Option<Error>,
}

impl<'a, F: FnMut(&'a str) -> Result<()>> Visitor<'a> for Elements<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[…]")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut array: A) -> Result<(), A::Error> {
        while let Some(value) = array.next_element::<&RawValue>()? {
            (self.each)(value.get()).map_err(|error| stop(self.failure, error))?;
        }
        Ok(())
    }
}

struct Members<'f, F> {
    each: F,
    failure: &'f mut Option<Error>,
}

#[derive(Deserialize)]
struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a, F: FnMut(&str, &'a str) -> Result<()>> Visitor<'a> for Members<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{…}")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some((name, value)) = object.next_entry::<MemberName, &RawValue>()? {
            (self.each)(&name.0, value.get()).map_err(|error| stop(self.failure, error))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_written_as_serde_json_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = ['a', 'é', '"', '\\', '\n', '\u{7f}', '\r', '\0'];
        for _ in 0..2000 {
            let (letters, len) = (random.usize(1..=alphabet.len()), random.usize(..80));
            let text: String = (0..len).map(|_| alphabet[random.usize(..letters)]).collect();
            let mut written = Vec::new();
            write_string(&mut written, &text);
            assert_eq!(written, serde_json::to_vec(&text).unwrap(), "{text:?}");
        }
    }
}
