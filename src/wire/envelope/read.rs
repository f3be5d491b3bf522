//! Reads an envelope that is being sent.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;

use super::{OWN_FIELDS, fields};
use crate::error::{Kind, Result};
use crate::message::{Address, MessageType, Text};
use crate::wire::options::{Opt, Options, Shape};
use crate::wire::{Draft, Head, Limits, content, head, json, suggest, within};

/// The members of an envelope. Those that are not options are still JSON text.
#[derive(Default)]
struct Members<'a> {
    options: Options,
    destination: Option<&'a str>,
    content_type: Option<&'a str>,
    body: Option<&'a str>,
    base64: Option<&'a str>,
    traceparent: Option<&'a str>,
}

/// `head` gives the defaults, and `address` overrides the envelope's destination.
pub fn read(text: &str, address: Option<&Address>, head: &Head, limits: &Limits) -> Result<Draft> {
    let mut members = Members::default();
    json::members(text, |name, value| members.set(name, value, limits))
        .and_then(|()| members.draft(address, head, limits))
        .map_err(|error| match error.kind {
            Kind::BadOption => Kind::BadBody.because(error.detail),
            _ => error,
        })
}

impl<'a> Members<'a> {
    fn set(&mut self, name: &str, value: &'a str, limits: &Limits) -> Result<()> {
        let slot = match name {
            "body" => &mut self.body,
            "bodyBase64" => &mut self.base64,
            "contentType" => &mut self.content_type,
            "destination" => &mut self.destination,
            "traceparent" => &mut self.traceparent,
            _ => return self.set_option(name, value, limits),
        };
        if (value != "null" || name == "body") && slot.replace(value).is_some() {
            return Err(Kind::BadBody.because(format!("{name} is given twice; give it once")));
        }
        Ok(())
    }

    fn set_option(&mut self, name: &str, value: &str, limits: &Limits) -> Result<()> {
        let Some(&option) = Opt::ALL.iter().find(|option| option.spec().field == Some(name)) else {
            if OWN_FIELDS.iter().any(|field| field.name == name) {
                return Ok(());
            }
            let remedy = suggest(name, fields().map(|field| field.name));
            return Err(
                Kind::BadBody.because(format!("the member {name:?} is not known; {remedy}"))
            );
        };
        let text = match option.spec().shape {
            _ if value == "null" => return Ok(()),
            Shape::Flag | Shape::Whole { .. } | Shape::Properties => value.into(),
            Shape::Duration if !value.starts_with('"') => value.into(),
            _ => json::string(value).map_err(|error| within(name, error))?,
        };
        self.options.set(option, &text, limits)
    }

    fn draft(&self, address: Option<&Address>, head: &Head, limits: &Limits) -> Result<Draft> {
        let destination = match address {
            Some(address) => address.clone(),
            None => member("destination", self.destination, Address::parse)?.ok_or_else(|| {
                Kind::BadBody.because(r#"it has no destination; add one such as "queue/orders""#)
            })?,
        };
        let traceparent = member("traceparent", self.traceparent, |t| Ok(head::traceparent(t)))?;
        let mut draft = Draft::new(destination, traceparent.flatten().or(head.traceparent.clone()));
        draft.apply(&head.options, limits)?;
        draft.apply(&self.options, limits)?;

        let chosen = self.options.message_type.or(head.options.message_type);
        let declared = member("contentType", self.content_type, head::content_type)?.flatten();
        let (body, usual_type) = self.body(declared.as_deref())?;
        let default_type = match chosen {
            Some(MessageType::Map) => Some(content::MAP),
            Some(MessageType::Stream) => Some(content::STREAM),
            Some(MessageType::Object) => Some(content::OBJECT),
            Some(MessageType::Bytes | MessageType::Message) => None,
            Some(MessageType::Text) | None => usual_type,
        };
        draft.fill(declared.or(default_type.map(Text::const_new)), chosen, body, limits)?;
        Ok(draft)
    }

    /// The body, and the content type that its form suggests.
    fn body(&self, content_type: Option<&str>) -> Result<(Bytes, Option<&'static str>)> {
        let (text, usual_type) = match (self.body, self.base64) {
            (None | Some("null"), Some(_)) | (None, None) => {
                let bytes = member("bodyBase64", self.base64, decode_base64)?;
                return Ok((bytes.unwrap_or_default(), None));
            }
            (Some(_), Some(_)) => {
                return Err(Kind::BadBody.because("it has both body and bodyBase64; give one"));
            }
            (Some(body), None) if body.starts_with('"') => {
                (json::string(body).map_err(|error| within("body", error))?, content::TEXT)
            }
            (Some(body), None) => (body.into(), content::JSON),
        };
        if !content::reads_as_utf8(content_type, text.as_bytes()) {
            let why = "body is UTF-8, but contentType declares another charset; use bodyBase64";
            return Err(Kind::BadBody.because(why));
        }
        Ok((text.into_owned().into(), Some(usual_type)))
    }
}

/// Reads a member that is a string, if it is there.
fn member<T>(name: &str, value: Option<&str>, read: fn(&str) -> Result<T>) -> Result<Option<T>> {
    let read = value.map(|value| read(&json::string(value)?));
    read.transpose().map_err(|error| within(name, error))
}

fn decode_base64(text: &str) -> Result<Bytes> {
    BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|error| {
        Kind::BadBody
            .because(format!("this is not base64 ({error}); use the standard, padded form"))
    })
}
