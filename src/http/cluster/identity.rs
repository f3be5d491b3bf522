//! A gateway's URL, and what the cluster's secret proves about it.

use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use constant_time_eq::constant_time_eq;
use reqwest::Url;
use ring::hmac;
use serde::Deserialize;

use crate::broker::mark;

const SIGNATURE_LEN: usize = 12;
/// It becomes part of an inbox's name, which has 255 bytes for all that it holds.
const MAX_URL_BYTES: usize = 72;
const MIN_SECRET_BYTES: usize = 16;

/// Where other gateways reach one: a scheme, a host and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Location(String);

impl Location {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Port 0 stands for the one that the gateway listens on.
    pub(super) fn listening_on(self, port: u16) -> Self {
        self.0.strip_suffix(":0").map(|host| Self(format!("{host}:{port}"))).unwrap_or(self)
    }
}

impl FromStr for Location {
    type Err = String;

    /// No error quotes the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let origin = Url::parse(text.trim()).ok().and_then(|url| {
            let origin = url.origin().ascii_serialization();
            let is_bare = url.as_str().strip_suffix('/') == Some(&origin);
            let is_specific = !matches!(url.host_str(), Some("0.0.0.0" | "[::]"));
            (is_bare && is_specific && url.scheme().starts_with("http")).then_some(origin)
        });
        match origin {
            Some(origin) if origin.len() <= MAX_URL_BYTES => Ok(Self(origin)),
            Some(_) => Err(format!("it is over {MAX_URL_BYTES} bytes long; use an IP address")),
            None => Err("give the scheme, host and port at which other gateways reach this one, \
                         like http://10.0.0.5:8888"
                .to_owned()),
        }
    }
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// What all gateways of a cluster know, and nobody else.
#[derive(Clone, Debug)]
pub struct Secret(hmac::Key);

impl Secret {
    pub fn new(text: &str) -> Result<Self, String> {
        if text.len() < MIN_SECRET_BYTES {
            return Err(format!(
                "it is shorter than {MIN_SECRET_BYTES} bytes; make one with `openssl rand -hex 32`"
            ));
        }
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, text.as_bytes())))
    }

    /// A key for one purpose, which says nothing of those for others. `N` is at most 32.
    pub fn derive<const N: usize>(&self, purpose: &str) -> [u8; N] {
        let (tag, mut key) = (hmac::sign(&self.0, purpose.as_bytes()), [0; N]);
        key.iter_mut().zip(tag.as_ref()).for_each(|(byte, signed)| *byte = *signed);
        key
    }

    fn signature(&self, purpose: &str, gateway: &Location) -> [u8; SIGNATURE_LEN] {
        self.derive(&format!("{purpose} {}", gateway.0))
    }

    pub(super) fn mark(&self, gateway: &Location) -> String {
        let signed = [&self.signature("mark", gateway), gateway.0.as_bytes()].concat();
        format!("{}{}", mark::START, BASE64_URL_SAFE_NO_PAD.encode(signed))
    }

    /// The gateway that a mark names, if one that knows the secret made it.
    pub(super) fn open(&self, mark: &str) -> Option<Location> {
        let signed = BASE64_URL_SAFE_NO_PAD.decode(mark.strip_prefix(mark::START)?).ok()?;
        let (signature, url) = signed.split_at_checked(SIGNATURE_LEN)?;
        let gateway = Location(str::from_utf8(url).ok()?.to_owned());
        constant_time_eq(signature, &self.signature("mark", &gateway)).then_some(gateway)
    }

    pub(super) fn greetings(&self, gateway: &Location) -> Greetings {
        let text = |purpose| BASE64_URL_SAFE_NO_PAD.encode(self.signature(purpose, gateway));
        Greetings { request: text("request"), response: text("response") }
    }
}

/// What a request to one gateway carries, and what its response does. Clients see neither.
pub(super) struct Greetings {
    pub request: String,
    pub response: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_mark_that_was_signed_names_a_gateway() {
        let [secret, other] = ["a", "b"].map(|letter| Secret::new(&letter.repeat(16)).unwrap());
        let gateway: Location = "HTTP://Gateway-1:8888/".parse().unwrap();
        let mark = secret.mark(&gateway);
        assert_eq!(secret.open(&mark).unwrap().as_str(), "http://gateway-1:8888");
        assert_eq!(other.open(&mark), None);
        for (index, old) in mark.char_indices() {
            let mut changed = mark.clone();
            changed.replace_range(index..=index, if old == 'A' { "B" } else { "A" });
            assert_eq!((secret.open(&changed), secret.open(&mark[..index])), (None, None));
        }
    }

    #[test]
    fn a_location_is_a_scheme_a_host_and_a_port() {
        let long = format!("http://{}.example", "a".repeat(60));
        let urls = ["a:1", "ftp://a", "http://a/b", "http://a?b", "http://u:p@a", "http://0.0.0.0"];
        for url in urls.into_iter().chain([&*long]) {
            assert!(url.parse::<Location>().is_err(), "{url}");
        }
    }
}
