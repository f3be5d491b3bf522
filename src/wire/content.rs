//! What a content type says about a body: its JMS type, and the charset it must be valid in.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use mime::Mime;

use super::entries;
use crate::error::{Kind, Result};
use crate::message::{Message, MessageType};

pub const TEXT: &str = "text/plain;charset=UTF-8";
pub const BYTES: &str = "application/octet-stream";
pub const JSON: &str = "application/json";
pub const MAP: &str = "application/vnd.jms.map+json";
pub const STREAM: &str = "application/vnd.jms.stream+json";
pub const OBJECT: &str = "application/x-java-serialized-object";
pub const ENVELOPE: &str = "application/vnd.jms.envelope+json";

/// Whether `content_type` is `wanted`, whatever its parameters and letter case.
pub fn is(content_type: Option<&str>, wanted: &str) -> bool {
    content_type.is_some_and(|content_type| essence(content_type).eq_ignore_ascii_case(wanted))
}

fn essence(content_type: &str) -> &str {
    let end = content_type.bytes().position(|byte| byte == b';');
    end.and_then(|end| content_type.get(..end)).unwrap_or(content_type).trim_ascii()
}

fn implied_type(content_type: &str) -> MessageType {
    let essence = essence(content_type).as_bytes();
    let same = |part: Option<&[u8]>, text: &str| {
        part.is_some_and(|part| part.eq_ignore_ascii_case(text.as_bytes()))
    };
    let is = |text| same(Some(essence), text);
    let ends = |text: &str| same(essence.get(essence.len().wrapping_sub(text.len())..), text);
    if is(MAP) {
        MessageType::Map
    } else if is(STREAM) {
        MessageType::Stream
    } else if is(OBJECT) {
        MessageType::Object
    } else if same(essence.get(..5), "text/")
        || ["/json", "+json", "/xml", "+xml"].into_iter().any(ends)
        || is("application/x-www-form-urlencoded")
    {
        MessageType::Text
    } else {
        MessageType::Bytes
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Charset {
    Undeclared,
    /// `encoding_rs` follows browsers, which take this label for Windows-1252.
    Ascii,
    /// With no byte order in its name.
    Utf16,
    Known(&'static Encoding),
    Unknown,
}

impl Charset {
    fn of(content_type: Option<&str>) -> Self {
        let content_type = match content_type {
            Some(TEXT) => return Self::Known(UTF_8),
            Some(content_type) if content_type.contains(';') => content_type,
            _ => return Self::Undeclared,
        };
        // Hand-written values have spaces in places that the grammar forbids.
        let parsed = content_type.replace([' ', '\t'], "").parse::<Mime>().ok();
        let label = parsed.as_ref().and_then(|parsed| parsed.get_param(mime::CHARSET));
        let Some(label) = label.map(|label| label.as_str()) else { return Self::Undeclared };
        if label.eq_ignore_ascii_case("us-ascii") || label.eq_ignore_ascii_case("ascii") {
            Self::Ascii
        } else if label.eq_ignore_ascii_case("utf-16") {
            Self::Utf16
        } else {
            Encoding::for_label_no_replacement(label.as_bytes()).map_or(Self::Unknown, Self::Known)
        }
    }

    fn admits(self, body: &[u8]) -> bool {
        let decodes = |encoding: &'static Encoding| {
            encoding.decode_without_bom_handling_and_without_replacement(body).is_some()
        };
        match self {
            Self::Undeclared => decodes(UTF_8),
            Self::Ascii => body.is_ascii(),
            Self::Utf16 => decodes(Encoding::for_bom(body).map_or(UTF_16BE, |(order, _)| order)),
            Self::Known(encoding) => decodes(encoding),
            Self::Unknown => false,
        }
    }
}

/// Whether `body` is text in the charset that `content_type` declares, or else in UTF-8.
pub fn is_valid_text(content_type: Option<&str>, body: &[u8]) -> bool {
    Charset::of(content_type).admits(body)
}

/// Whether the UTF-8 in `body` means the same in the charset that `content_type` declares.
pub fn reads_as_utf8(content_type: Option<&str>, body: &[u8]) -> bool {
    match Charset::of(content_type) {
        Charset::Undeclared => true,
        Charset::Ascii => body.is_ascii(),
        Charset::Known(encoding) => {
            encoding == UTF_8 || encoding.is_ascii_compatible() && body.is_ascii()
        }
        Charset::Utf16 | Charset::Unknown => false,
    }
}

/// A text body as a string, and the content type that fits it once it is in UTF-8.
pub fn to_unicode<'a>(
    content_type: Option<&'a str>,
    body: &'a [u8],
) -> (Option<Cow<'a, str>>, Cow<'a, str>) {
    let text = match Charset::of(content_type) {
        Charset::Utf16 => UTF_16BE.decode(body).0,
        Charset::Known(encoding) => encoding.decode_without_bom_handling(body).0,
        _ => String::from_utf8_lossy(body),
    };
    (content_type.map(as_utf8), text)
}

/// `content_type`, with UTF-8 in place of any other charset.
pub fn as_utf8(content_type: &str) -> Cow<'_, str> {
    match Charset::of(Some(content_type)) {
        Charset::Undeclared => content_type.into(),
        Charset::Known(encoding) if encoding == UTF_8 => content_type.into(),
        _ => format!("{};charset=UTF-8", essence(content_type)).into(),
    }
}

/// Whether a line feed in `body` would be two bytes.
pub fn is_utf16(content_type: Option<&str>, body: &[u8]) -> bool {
    let wide = |encoding| encoding == UTF_16BE || encoding == UTF_16LE;
    match Charset::of(content_type) {
        Charset::Undeclared => Encoding::for_bom(body).is_some_and(|(encoding, _)| wide(encoding)),
        Charset::Known(encoding) => wide(encoding),
        charset => charset == Charset::Utf16,
    }
}

/// As `str::from_utf8`, with vector instructions.
pub fn utf8(bytes: &[u8]) -> Option<&str> {
    match UTF_8.decode_without_bom_handling_and_without_replacement(bytes)? {
        Cow::Borrowed(text) => Some(text),
        Cow::Owned(_) => None,
    }
}

/// The body as a string, if it is text that an envelope can carry as one.
pub fn as_text(message: &Message) -> Option<&str> {
    let text = utf8(&message.body)?;
    let binary = match message.message_type {
        MessageType::Object => true,
        MessageType::Bytes => control_characters(text) > 0,
        // Each would take six bytes in JSON, which no budget allows for.
        _ => control_characters(text) > 32 + text.len() / 16,
    };
    (!binary && reads_as_utf8(message.content_type.as_deref(), &message.body)).then_some(text)
}

fn control_characters(text: &str) -> usize {
    let is_control = |b: &u8| (*b < 0x20) & (*b != b'\t') & (*b != b'\n') & (*b != b'\r');
    // Counted in bytes, this compiles to vector instructions.
    let in_piece = |piece: &[u8]| piece.iter().map(|b| u8::from(is_control(b))).sum::<u8>();
    text.as_bytes().chunks(128).map(|piece| usize::from(in_piece(piece))).sum()
}

/// The JMS type of a body, once it is found to be valid for that type.
pub fn classify(
    content_type: Option<&str>,
    chosen: Option<MessageType>,
    body: &[u8],
) -> Result<MessageType> {
    let untyped = if body.is_empty() { MessageType::Message } else { MessageType::Bytes };
    let message_type = chosen.unwrap_or_else(|| content_type.map_or(untyped, implied_type));
    match message_type {
        MessageType::Text => match Charset::of(content_type) {
            charset if charset.admits(body) => {}
            Charset::Undeclared if chosen.is_none() => return Ok(MessageType::Bytes),
            Charset::Unknown => {
                return Err(Kind::UnsupportedMediaType.because(format!(
                    "the charset in {:?} is not known; use UTF-8, or message-type=bytes",
                    content_type.unwrap_or_default()
                )));
            }
            _ => {
                return Err(Kind::BadBody.because(format!(
                    "the body is not valid text in the charset of {:?}; declare the charset that \
                     it is in, or use message-type=bytes",
                    content_type.unwrap_or(TEXT)
                )));
            }
        },
        MessageType::Map => entries::each_of_map(body, |_, _| ())?,
        MessageType::Stream => entries::each_of_stream(body, drop)?,
        MessageType::Message if !body.is_empty() => {
            let why = "the type \"message\" has only headers; leave out the body or the type";
            return Err(Kind::BadBody.because(why));
        }
        MessageType::Message | MessageType::Bytes | MessageType::Object => {}
    }
    Ok(message_type)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Address, MessageId, Timestamp};

    #[test]
    fn text_that_is_largely_control_characters_is_carried_as_bytes() {
        let is_text = |body: String| {
            let blank =
                Message::new(MessageId(1), Address::parse("queue/q").unwrap(), Timestamp(0));
            as_text(&Message { message_type: MessageType::Text, body: body.into(), ..blank })
                .is_some()
        };
        let body = |controls| "\0".repeat(controls) + &"\r\n\t.".repeat(400)[controls..];
        assert!(is_text(body(132)) && !is_text(body(133)));
        assert!(is_text("\u{1b}[31mred\u{1b}[0m".into()));
    }

    #[test]
    fn the_content_type_and_the_body_decide_the_jms_type() {
        let cases: [(_, &[u8], _); 12] = [
            ("Text/HTML", b"x", Ok(MessageType::Text)),
            ("image/svg+xml", b"x", Ok(MessageType::Text)),
            ("image/png", b"x", Ok(MessageType::Bytes)),
            ("text/plain", b"\xe9", Ok(MessageType::Bytes)),
            ("text/plain; Charset=\"ISO-8859-1\"", b"\xe9", Ok(MessageType::Text)),
            ("text/plain;charset=utf-16", b"\xff\xfe\xd8\x00", Ok(MessageType::Text)),
            ("text/plain;charset=utf-8", b"\xe9", Err(Kind::BadBody)),
            ("text/plain;charset=us-ascii", b"\xe9", Err(Kind::BadBody)),
            ("text/plain;charset=runes", b"x", Err(Kind::UnsupportedMediaType)),
            (MAP, br#"{"a":null,"b":{"bytes":"AA=="}}"#, Ok(MessageType::Map)),
            (MAP, b"[]", Err(Kind::BadBody)),
            (STREAM, br#"[{"char":"ab"}]"#, Err(Kind::BadBody)),
        ];
        for (content_type, body, expected) in cases {
            let found = classify(Some(content_type), None, body).map_err(|error| error.kind);
            assert_eq!(found, expected, "{content_type}");
        }
    }
}
