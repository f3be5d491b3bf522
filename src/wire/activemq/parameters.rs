//! The parameters of a query and a form, which a servlet does not tell apart.

use std::borrow::Cow;
use std::time::Duration;

use percent_encoding::{percent_decode, percent_decode_str};

use crate::error::{Kind, Result};
use crate::message::{Address, Source};
use crate::wire::options::{Options, WAIT_MAX};
use crate::wire::{Limits, content};

pub(super) const BODY: &str = "body";
const MAX_CLIENT_ID_BYTES: usize = 255;

#[derive(Default)]
pub struct Parameters {
    pub(super) pairs: Vec<(String, String)>,
    /// Of all but the body.
    bytes: usize,
    has_body: bool,
}

impl Parameters {
    pub fn of_query(query: &str, limits: &Limits) -> Result<Self> {
        let mut parameters = Self::default();
        parameters.add(query.as_bytes(), None, limits)?;
        Ok(parameters)
    }

    /// The text of `form` is in the charset that `content_type` declares, or else in UTF-8.
    pub(super) fn add(
        &mut self,
        form: &[u8],
        content_type: Option<&str>,
        limits: &Limits,
    ) -> Result<()> {
        for (name, value) in fields(form) {
            let value = value.unwrap_or_default();
            // Only the first body is used, so each further one counts like any other field.
            let name = decode(name, content_type)?;
            if name != BODY || std::mem::replace(&mut self.has_body, true) {
                self.bytes += name.len() + value.len() + "=&".len();
                limits.properties().check(self.bytes)?;
            }
            self.pairs.push((name, decode(value, content_type)?));
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.pairs.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(super) fn millis(&self, name: &str) -> Result<Option<Duration>> {
        let Some(text) = self.get(name) else { return Ok(None) };
        let millis: i64 = text.parse().map_err(|_| {
            Kind::BadOption.because(format!("{name}: {text:?} is not a number; give milliseconds"))
        })?;
        // To ActiveMQ, a negative time is the same as none.
        Ok(u64::try_from(millis).ok().map(Duration::from_millis))
    }

    pub fn client_id(&self) -> Result<Option<&str>> {
        match self.get("clientId") {
            Some(id) if id.len() > MAX_CLIENT_ID_BYTES => Err(Kind::BadOption.because(format!(
                "clientId: it is too long; use at most {MAX_CLIENT_ID_BYTES} bytes"
            ))),
            id => Ok(id),
        }
    }

    /// The client that asks to be unsubscribed, if that is what a POST is for.
    pub fn unsubscriber(&self) -> Option<&str> {
        self.get("clientId").filter(|_| self.get("action") == Some("unsubscribe"))
    }

    pub fn receive_options(&self) -> Result<Options> {
        let wait = self.millis("readTimeout")?.map(|wait| wait.min(WAIT_MAX));
        Ok(Options { wait, ..Options::default() })
    }

    /// `path` is what follows `/api/message/`.
    pub fn source(&self, path: &str) -> Result<Source> {
        Source::parse_address(&self.address_text(path)?)
    }

    pub(super) fn address(&self, path: &str) -> Result<Address> {
        Address::parse(&self.address_text(path)?)
    }

    fn address_text(&self, path: &str) -> Result<String> {
        let is_topic = self.get("type").is_none_or(|kind| kind.eq_ignore_ascii_case("topic"));
        let name = match self.get("destination") {
            Some(name) if !name.is_empty() => Cow::from(name),
            _ if path.is_empty() => {
                return Err(Kind::BadName.because(
                    "no destination is named; use /api/message/<name>?type=queue, or \
                     ?destination=queue://<name>",
                ));
            }
            _ => {
                let name = percent_decode_str(path).decode_utf8().map_err(|_| {
                    Kind::BadName.because("the name is not UTF-8; percent-encode it as UTF-8")
                })?;
                name.replace('/', ".").into()
            }
        };
        Ok(in_our_terms(&name, if is_topic { "topic" } else { "queue" }))
    }
}

/// `queue://a` as `queue/a`. A name with no such prefix is of the kind `otherwise`.
pub(super) fn in_our_terms(name: &str, otherwise: &str) -> String {
    match name.split_once("://") {
        Some(("queue" | "channel", name)) => format!("queue/{name}"),
        Some(("topic", name)) => format!("topic/{name}"),
        _ => format!("{otherwise}/{name}"),
    }
}

/// Each name and, if it has an `=`, its value. Both are still encoded.
pub(super) fn fields(form: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    form.split(|&byte| byte == b'&').filter(|field| !field.is_empty()).map(|field| {
        let mut parts = field.splitn(2, |&byte| byte == b'=');
        (parts.next().unwrap_or_default(), parts.next())
    })
}

fn decode(encoded: &[u8], content_type: Option<&str>) -> Result<String> {
    let spaced: Vec<u8> =
        encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    let bytes = Cow::from(percent_decode(&spaced));
    if !content::is_valid_text(content_type, &bytes) {
        return Err(Kind::BadOption.because(
            "a parameter is not valid text; encode it as UTF-8, or name the form's charset in \
             Content-Type",
        ));
    }
    Ok(content::to_unicode(content_type, &bytes).1.into_owned())
}
