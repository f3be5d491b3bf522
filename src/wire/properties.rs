//! Typed values as JSON: properties, and the entries of map and stream bodies.

use std::collections::HashSet;
use std::str::FromStr;

use super::{json, within};
use crate::error::{Error, Kind, Result};
use crate::message::{Properties, Text, Value};

pub fn read(text: &str) -> Result<Properties> {
    let mut pairs = Vec::new();
    json::members(text, |name, value| {
        let value = read_value(value).map_err(|error| within(format_args!("{name:?}"), error))?;
        pairs.push((Text::from(name), value));
        Ok(())
    })?;
    distinct(pairs)
}

/// Keeps the first of two equal properties, and refuses a name that has two values.
pub fn distinct(pairs: Vec<(Text, Value)>) -> Result<Properties> {
    let mut by_name: Vec<_> = pairs.iter().enumerate().collect();
    by_name.sort_by_key(|(_, (name, _))| name);
    let mut repeats = HashSet::new();
    for ((_, first), (place, second)) in by_name.iter().zip(by_name.iter().skip(1)) {
        if first == second {
            repeats.insert(*place);
        } else if first.0 == second.0 {
            let why = format!("the property {:?} has two different values; give one", first.0);
            return Err(Kind::BadOption.because(why));
        }
    }
    let kept = pairs.into_iter().enumerate().filter(|(place, _)| !repeats.contains(place));
    Ok(kept.map(|(_, pair)| pair).collect())
}

/// All of `own`, after those of `defaults` that it does not name.
pub fn merge(defaults: &Properties, own: &Properties) -> Properties {
    if defaults.is_empty() {
        return own.clone();
    }
    let named: HashSet<_> = own.iter().map(|(name, _)| name).collect();
    defaults.iter().filter(|(name, _)| !named.contains(name)).chain(own.iter()).cloned().collect()
}

/// Never more than the length of their shortest JSON.
pub fn size(properties: &Properties) -> usize {
    let value_size = |value: &Value| if let Value::String(text) = value { text.len() } else { 0 };
    properties.iter().map(|(name, value)| name.len() + value_size(value) + r#""":0,"#.len()).sum()
}

pub(super) fn read_value(text: &str) -> Result<Value> {
    match text.as_bytes().first() {
        Some(b'"') => read_tagged("string", text),
        Some(b't' | b'f') => read_tagged("boolean", text),
        Some(b'{') => read_tag(text).and_then(|(tag, value)| read_tagged(&tag, value)),
        Some(b'n' | b'[') => Err(untyped()),
        _ if text.contains(['.', 'e', 'E']) => read_tagged("double", text),
        _ => text.parse().map(Value::Int).or_else(|_| read_tagged("long", text)),
    }
}

pub(super) fn read_tag(text: &str) -> Result<(Text, &str)> {
    let mut only = None;
    json::members(text, |tag, value| match only.replace((tag.into(), value)) {
        None => Ok(()),
        Some(_) => Err(untyped()),
    })?;
    only.ok_or_else(untyped)
}

pub(super) fn read_tagged(tag: &str, text: &str) -> Result<Value> {
    let value = match tag {
        "string" => Some(Value::String(json::string(text)?.into())),
        "boolean" => text.parse().ok().map(Value::Boolean),
        "byte" => text.parse().ok().map(Value::Byte),
        "short" => text.parse().ok().map(Value::Short),
        "int" => text.parse().ok().map(Value::Int),
        "long" => text.parse().ok().map(Value::Long),
        "float" => read_real(text).map(Value::Float),
        "double" => read_real(text).map(Value::Double),
        _ => return Err(untyped()),
    };
    value.ok_or_else(|| {
        Kind::BadBody.because(format!("{text} does not fit a JMS {tag}; use another type for it"))
    })
}

/// JSON has no numbers for these three, so they are strings, spelled as in Java.
fn read_real<T: FromStr + Into<f64> + Copy>(text: &str) -> Option<T> {
    match text {
        r#""NaN""# | r#""Infinity""# | r#""-Infinity""# => text.trim_matches('"').parse().ok(),
        _ => text.parse().ok().filter(|number: &T| (*number).into().is_finite()),
    }
}

fn untyped() -> Error {
    Kind::BadBody.because(
        "this is not a JMS value; use a string, a number, true, false, or one of byte, short, \
         int, long, float and double as in {\"long\":5}",
    )
}

pub fn write(out: &mut Vec<u8>, properties: &Properties) {
    out.push(b'{');
    for (place, (name, value)) in properties.iter().enumerate() {
        if place > 0 {
            out.push(b',');
        }
        json::write_string(out, name);
        out.push(b':');
        write_value(out, value);
    }
    out.push(b'}');
}

/// The plain form where it reads back as the same type, else the tagged one.
pub(super) fn write_value(out: &mut Vec<u8>, value: &Value) {
    match *value {
        Value::String(ref text) => json::write_string(out, text),
        Value::Boolean(flag) => json::write(out, &flag),
        Value::Byte(n) => write_tagged(out, "byte", &n),
        Value::Short(n) => write_tagged(out, "short", &n),
        Value::Int(n) => json::write(out, &n),
        Value::Long(n) if i32::try_from(n).is_ok() => write_tagged(out, "long", &n),
        Value::Long(n) => json::write(out, &n),
        Value::Float(n) if n.is_finite() => write_tagged(out, "float", &n),
        Value::Float(n) => write_tagged(out, "float", &unnumbered(n.into())),
        Value::Double(n) if n.is_finite() => json::write(out, &n),
        Value::Double(n) => write_tagged(out, "double", &unnumbered(n)),
    }
}

pub(super) fn write_tagged(out: &mut Vec<u8>, tag: &str, value: &impl serde::Serialize) {
    out.push(b'{');
    json::write_string(out, tag);
    out.push(b':');
    json::write(out, value);
    out.push(b'}');
}

fn unnumbered(number: f64) -> &'static str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> String {
        let mut out = Vec::new();
        write(&mut out, &read(text).unwrap());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn every_type_reads_back_as_itself() {
        let text = concat!(
            r#"{"s":"é\n","t":true,"b":{"byte":-1},"h":{"short":2},"i":3,"l":{"long":4},"#,
            r#""big":9007199254740993,"f":{"float":0.1},"d":5.0,"n":{"double":"-Infinity"}}"#
        );
        assert_eq!(rewritten(text), text);
    }

    #[test]
    fn a_needless_tag_or_repeat_is_dropped() {
        assert_eq!(rewritten(r#"{"z":{"int":1},"a":{"double":2},"z":1}"#), r#"{"z":1,"a":2.0}"#);
    }

    #[test]
    fn what_has_no_jms_type_is_refused() {
        let values = ["null", "[]", "{}", "1e999", "9223372036854775808", r#"{"byte":128}"#];
        for value in values.into_iter().chain([r#"{"char":"c"}"#, r#"{"int":1.5}"#, r#"1,"a":2"#]) {
            assert!(read(&format!(r#"{{"a":{value}}}"#)).is_err(), "{value}");
        }
    }
}
