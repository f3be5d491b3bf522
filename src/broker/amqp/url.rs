//! `amqp://user:password@host:5672,other:5672/virtual-host`.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Kind, Result};

/// It displays without its login, and no error quotes it, so a password never reaches a log.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Url {
    pub(super) tls: bool,
    pub(super) login: Option<(String, String)>,
    /// Tried in order. There is at least one.
    pub(super) hosts: Vec<Host>,
    /// RabbitMQ's.
    pub(super) virtual_host: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host {
    pub name: String,
    pub port: u16,
}

fn malformed(why: &str) -> Error {
    Kind::BadOption.because(format!(
        "the broker's URL {why}; write it like amqp://user:password@host:5672, with a comma \
         between hosts"
    ))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| malformed("is not UTF-8 once it is percent-decoded"))
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let (tls, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "amqp" => (false, 5672),
            "amqps" => (true, 5671),
            _ => return Err(malformed("does not start with amqp:// or amqps://")),
        };
        if rest.contains("://") {
            return Err(malformed("has more than one scheme"));
        }
        let (login, rest) = match rest.rsplit_once('@') {
            Some((login, rest)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                (Some((decode(user)?, decode(password)?)), rest)
            }
            None => (None, rest),
        };
        if rest.contains(['?', '#']) {
            return Err(malformed("has options, which it does not take"));
        }
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let hosts = hosts.split(',').map(|host| Host::parse(host.trim(), default_port));
        let virtual_host = Some(decode(path)?).filter(|name| !name.is_empty());
        Ok(Self { tls, login, hosts: hosts.collect::<Result<_>>()?, virtual_host })
    }
}

impl Host {
    fn parse(text: &str, default_port: u16) -> Result<Self> {
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, port.parse().map_err(|_| malformed("has a bad port"))?),
            None => (text, default_port),
        };
        match name.trim_start_matches('[').trim_end_matches(']') {
            "" => Err(malformed("lacks a host")),
            name => Ok(Self { name: name.to_owned(), port }),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}://{}", if self.tls { "amqps" } else { "amqp" }, hosts.join(","))
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_a_login_hosts_and_a_virtual_host() {
        let url: Url = "AMQPS://me:p%40ss/w@rd@one, two:1,[::1],[::1]:2/%2Fshop".parse().unwrap();
        assert_eq!(format!("{url:?}"), "amqps://one:5671,two:1,[::1]:5671,[::1]:2");
        assert_eq!(url.login, Some(("me".into(), "p@ss/w@rd".into())));
        assert_eq!(url.virtual_host.as_deref(), Some("/shop"));
    }

    #[test]
    fn no_refusal_quotes_the_password() {
        for text in [
            "tcp://me:hunter2@host",
            "me:hunter2@host",
            "amqp://me:hunter2",
            "amqp://me:hunter2@",
            "amqp://me:hunter2@host?x=1",
            "amqp://me:hunter2@a,amqp://me:hunter2@b",
        ] {
            assert!(!text.parse::<Url>().unwrap_err().detail.contains("hunter2"), "{text}");
        }
    }
}
