//! The settings of the AMQP back end.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Url;
use crate::broker::Settings;
use crate::message::Source;

#[derive(Clone)]
pub struct Config {
    pub url: Url,
    /// The certificates that `amqps://` trusts, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A Java consumer deserialises an object message, and so may run whatever its sender chose.
    pub allow_object_messages: bool,
    /// Whether requests may use names that the broker gives a meaning, and so reach past grants.
    pub allow_broker_names: bool,
    /// Whether the gateway declares a queue that the broker does not create by itself.
    pub auto_create: bool,
    /// A topic's settings hold for those of its subscriptions that have none.
    pub destinations: BTreeMap<Source, Settings>,
    /// For the messages that are leased, or waiting out a backoff.
    pub held_bytes: usize,
    /// Signs inbox addresses. With none, a random one lasts as long as the process.
    pub secret: Option<[u8; 16]>,
}

impl Config {
    pub fn new(url: Url) -> Self {
        Self {
            url,
            ca_file: None,
            allow_object_messages: false,
            allow_broker_names: false,
            auto_create: true,
            destinations: BTreeMap::new(),
            held_bytes: 512 << 20,
            secret: None,
        }
    }

    pub(super) fn settings(&self, source: &Source) -> Settings {
        let inherited = || match source {
            Source::Subscription(topics, _) => {
                self.destinations.get(&Source::Topic(topics.clone()))
            }
            _ => None,
        };
        self.destinations.get(source).or_else(inherited).cloned().unwrap_or_default()
    }
}
