//! The configuration file.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use serde::Deserialize;

use super::logs;
use super::secrets::{Jwt, Secret, Tls, Token};
use super::values::{
    BrokerChoice, Count, Destination, Factor, Listen, Origin, Period, Place, Queue, Size,
};
use super::webhook::Webhook;
use crate::http::cluster::Location;
use crate::selector;
use crate::wire::documents::Span;

const GIB: u64 = 1 << 30;
type Memory = Size<0, { 1 << 40 }>;
type Budget = Size<1, { 1 << 40 }>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    pub listen: Option<Listen>,
    pub data: Option<PathBuf>,
    pub threads: Option<NonZeroU8>,
    pub broker: Option<BrokerChoice>,
    pub advertise: Option<Location>,
    pub cluster_secret: Option<Secret>,
    pub cluster_secret_file: Option<PathBuf>,
    pub cors_origin: Vec<Origin>,
    pub ca_file: Option<PathBuf>,
    pub allow_object_messages: bool,
    pub allow_broker_names: bool,
    pub destination: BTreeMap<Place, Retries>,
    pub allow_anonymous: Option<bool>,
    pub auto_create: Option<bool>,
    pub activemq_api: bool,
    pub log_format: Option<logs::Format>,
    pub log_level: Option<logs::Level>,
    pub forget_after: Option<Period>,
    pub alias: BTreeMap<Destination, Destination>,
    pub token: Vec<Token>,
    pub jwt: Option<Jwt>,
    pub tls: Option<Tls>,
    pub webhook: Vec<Webhook>,
    pub storage: Storage,
    pub limits: Limits,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Storage {
    pub direct_io: Option<bool>,
    pub cache_size: Option<Memory>,
    pub segment_size: Option<Size<{ 64 << 10 }, GIB>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    pub message_size: Option<Size<1, GIB>>,
    pub batch_messages: Option<Count<100_000>>,
    pub batch_size: Option<Size<1, GIB>>,
    pub properties_size: Option<Size<1, { 16 << 20 }>>,
    pub selector_size: Option<Size<1, { selector::Limits::CEILING.bytes as u64 }>>,
    pub selector_depth: Option<Count<{ selector::Limits::CEILING.depth }>>,
    pub response_headers_size: Option<Size<0, { 1 << 20 }>>,
    pub destinations: Option<Count<100_000_000>>,
    pub connections: Option<Count<100_000_000>>,
    pub request_timeout: Option<Period>,
    pub bodies_memory: Option<Budget>,
    pub outgoing_memory: Option<Budget>,
    pub non_persistent_memory: Option<Memory>,
    pub topics_memory: Option<Memory>,
    pub topic_windows: Option<Count<100_000_000>>,
    pub inbox_memory: Option<Memory>,
    pub idempotency_memory: Option<Memory>,
    pub leased_memory: Option<Budget>,
    pub metrics_destinations: Option<Count<100_000>>,
}

/// The settings of an outside broker's destination.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Retries {
    pub max_deliveries: Option<Count<{ u16::MAX as usize }>>,
    pub retry_backoff: Backoff,
    pub dead_letter_to: Option<Queue>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backoff {
    pub initial: Option<Span>,
    pub factor: Option<Factor>,
    pub max: Option<Span>,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, String> {
        let shown = path.display();
        let bytes = std::fs::read(path)
            .map_err(|error| format!("cannot read the configuration file {shown}: {error}"))?;
        Self::parse(&bytes).map_err(|(line, why)| format!("{shown}, line {line}: {why}"))
    }

    /// An error comes with its line.
    fn parse(bytes: &[u8]) -> Result<Self, (usize, String)> {
        let (text, _, malformed) = UTF_8.decode(bytes);
        let line = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        if malformed {
            let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            return Err((line(offset), "this is not UTF-8; save the file as UTF-8".to_owned()));
        }
        toml::from_str(&text).map_err(|error| {
            let line = line(error.span().map_or(0, |span| span.start));
            // Only the key is quoted, since a value may be a secret.
            let key = text.lines().nth(line - 1).and_then(|line| line.split_once('='));
            // In a file that is not TOML, what looks like a key may be a stray secret too.
            let key = key.filter(|_| text.parse::<toml::Table>().is_ok());
            // Nor is the padding of a base64 string on a line of its own an equals sign.
            let key = key.filter(|(key, _)| format!("{key}=0").parse::<toml::Table>().is_ok());
            let key = key.map(|(key, _)| format!("{}: ", key.trim())).unwrap_or_default();
            (line, key + &without_value(error.message()))
        })
    }
}

/// serde quotes a value of the wrong type, as in `invalid type: string "x", expected a table`.
fn without_value(message: &str) -> String {
    let parts = message.split_once(['"', '`']).zip(message.rsplit_once(", expected "));
    match parts.filter(|_| message.starts_with("invalid type: ")) {
        Some(((found, _), (_, expected))) => format!("{}, expected {expected}", found.trim_end()),
        None => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = "\u{feff}\r\n[limits]\r\nmessage-size = \"2 mib\"\r\nbatch-size = 5\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let limits = File::parse(bytes).unwrap().limits;
            assert_eq!(
                (limits.message_size.unwrap().0, limits.batch_size.unwrap().0),
                (2 << 20, 5)
            );
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, expected) in [
            ("\nlisen = 1", "unknown field `lisen`"),
            ("\nlisten = \"8888\"", "host and a port"),
            ("\nforget-after = 5", "a whole number and a unit"),
            ("\nbroker = \"tcp://localhost\"", "amqp://"),
            ("[destination.\"queue/a\"]\nretry-backoff = { factor = 0 }", "1 or more"),
            ("[destination.\"queue/a\"]\ndead-letter-to = \"topic/b\"", "not a queue"),
            ("[limits]\nmessage-size = \"2GiB\"", "1B to 1GiB"),
            ("[limits]\nbatch-size = \"1MB\"", "not a size"),
            ("[limits]\nconnections = 0", "from 1 to"),
            ("[alias]\n\"orders\" = \"queue/a\"", "not an address"),
            ("[alias]\n\"queue/a\" = \"queue/b,c\"", "holds ','"),
        ] {
            let (line, why) = File::parse(text.as_bytes()).unwrap_err();
            assert!(line == 2 && why.contains(expected), "{text:?} gave line {line}: {why}");
        }
    }
}
