//! Reads a request's query and headers, in one pass over each.

use std::borrow::Cow;

use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;

use super::options::{Opt, Options};
use super::{Limits, headers, properties, suggest, within};
use crate::error::{Kind, Result};
use crate::message::{Text, Value};

/// All that a request says before its body.
#[derive(Debug, Default)]
pub struct Head {
    pub options: Options,
    pub content_type: Option<Text>,
    pub traceparent: Option<Text>,
    pub idempotency_key: Option<Text>,
    pub last_event_id: Option<Text>,
    pub gzip: bool,
}

impl Head {
    /// Refuses any option that is not `accepted`.
    pub fn read(
        &mut self,
        query: Option<&str>,
        headers: &HeaderMap,
        accepted: &[Opt],
        limits: &Limits,
    ) -> Result<()> {
        for (name, value) in headers {
            self.read_header(name.as_str(), value, accepted, limits)?;
        }
        query.map_or(Ok(()), |query| self.read_query(query, accepted, limits))
    }

    fn read_header(
        &mut self,
        name: &str,
        value: &HeaderValue,
        accepted: &[Opt],
        limits: &Limits,
    ) -> Result<()> {
        let text = || {
            str::from_utf8(value.as_bytes()).map_err(|_| {
                Kind::BadOption.because(format!("the header {name} is not UTF-8; send it as UTF-8"))
            })
        };
        let named = |error| within(name, error);
        match name {
            "content-type" => self.content_type = content_type(text()?).map_err(named)?,
            "content-encoding" => self.read_encodings(text()?)?,
            "traceparent" => self.traceparent = value.to_str().ok().and_then(traceparent),
            "last-event-id" if !value.is_empty() => {
                self.last_event_id = Some(Text::from_utf8_lossy(value.as_bytes()));
            }
            "idempotency-key" => self.read_key(text()?).map_err(named)?,
            _ => {
                let Some(option) = name.strip_prefix("jms-") else { return Ok(()) };
                if headers::is_only_in_responses(name) {
                    return Ok(());
                }
                match find(option, accepted).map_err(|e| within(format!("the header {name}"), e))? {
                    Opt::Properties => self.options.set(Opt::Properties, text()?, limits)?,
                    option => self.options.set(option, &decode(text()?).map_err(named)?, limits)?,
                }
            }
        }
        Ok(())
    }

    fn read_encodings(&mut self, encodings: &str) -> Result<()> {
        for encoding in encodings.to_ascii_lowercase().split(',') {
            match encoding.trim() {
                "" | "identity" => {}
                "gzip" | "x-gzip" if !self.gzip => self.gzip = true,
                _ => {
                    return Err(Kind::UnsupportedMediaType.because(format!(
                        "the Content-Encoding {encodings:?} is not supported; use gzip or none"
                    )));
                }
            }
        }
        Ok(())
    }

    fn read_key(&mut self, key: &str) -> Result<()> {
        if key.is_empty() || self.idempotency_key.as_ref().is_some_and(|earlier| earlier != key) {
            return Err(Kind::BadOption.because("it is empty or has two values; give it one"));
        }
        self.idempotency_key = Some(short(key)?);
        Ok(())
    }

    fn read_query(&mut self, query: &str, accepted: &[Opt], limits: &Limits) -> Result<()> {
        let mut strings = Vec::new();
        let query =
            if query.contains('+') { query.replace('+', " ").into() } else { Cow::from(query) };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            // Some clients add this to get past caches.
            if name == "_" {
                continue;
            }
            let name = decode(name)?;
            let value = decode(value).map_err(|error| within(&name, error))?;
            match name.strip_prefix("property.") {
                Some(name) if accepted.contains(&Opt::Properties) => {
                    strings.push((name.into(), Value::String(value.into())));
                }
                _ => self.options.set(find(&name, accepted)?, &value, limits)?,
            }
        }
        if !strings.is_empty() {
            let typed = self.options.properties.take().unwrap_or_default();
            let all = typed.iter().cloned().chain(strings).collect();
            self.options.properties = Some(properties::distinct(all)?);
        }
        Ok(())
    }
}

fn find(name: &str, accepted: &[Opt]) -> Result<Opt> {
    accepted.iter().copied().find(|option| option.spec().name == name).ok_or_else(|| {
        let remedy = suggest(name, accepted.iter().map(|option| option.spec().name));
        Kind::BadOption.because(format!("{name:?} is not an option of this route; {remedy}"))
    })
}

fn decode(text: &str) -> Result<Cow<'_, str>> {
    percent_decode_str(text).decode_utf8().map_err(|_| {
        Kind::BadOption.because(format!(
            "{text:?} is not UTF-8 once it is percent-decoded; write a % itself as %25"
        ))
    })
}

pub fn short(text: &str) -> Result<Text> {
    const MOST: usize = Limits::TEXT_BYTES;
    if text.len() > MOST {
        let why =
            format!("it is longer than {MOST} bytes; put long text in the body or a property");
        return Err(Kind::BadOption.because(why));
    }
    Ok(text.into())
}

/// It goes out again as a header, exactly as it came.
pub fn content_type(text: &str) -> Result<Option<Text>> {
    if text.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
        return Err(Kind::BadOption.because("it holds a control character; leave that out"));
    }
    Ok(Some(short(text.trim_ascii())?).filter(|text| !text.is_empty()))
}

/// The W3C's rule is that a malformed one is dropped, and never fails a request.
pub fn traceparent(text: &str) -> Option<Text> {
    let mut parts = text.split('-');
    let known_parts = [2, 32, 16, 2].into_iter().all(|len| parts.next().map(str::len) == Some(len));
    let hex = text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    (known_parts && hex && text.len() <= 512).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(query: &str, headers: &[(&'static str, &str)]) -> Result<Options> {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let mut head = Head::default();
        head.read(Some(query), &headers.collect(), Opt::ALL, &Limits::default())?;
        Ok(head.options)
    }

    #[test]
    fn a_value_is_decoded_once_and_a_plus_is_a_space_only_in_a_query() {
        let options = read("type=a+%2541", &[("jms-group", "a+%2541")]).unwrap();
        assert_eq!(options.jms_type.unwrap(), "a %41");
        assert_eq!(options.group.unwrap(), "a+%41");
    }

    #[test]
    fn an_option_may_be_repeated_only_with_the_same_value() {
        assert!(read("ttl=60s", &[("jms-ttl", "1m")]).is_ok());
        assert_eq!(read("ttl=61s", &[("jms-ttl", "1m")]).unwrap_err().kind, Kind::BadOption);
        assert!(read("property.a=1", &[("jms-properties", r#"{"a":1}"#)]).is_err());
    }

    #[test]
    fn a_misspelt_option_is_answered_with_the_nearest() {
        for error in [read("priorty=1", &[]), read("", &[("jms-priorty", "1")])] {
            assert!(error.unwrap_err().detail.ends_with(r#"nearest known one is "priority""#));
        }
    }
}
