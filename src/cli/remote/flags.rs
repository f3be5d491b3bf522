//! Arguments that several commands take.

use std::time::Duration;

use clap::{Args, value_parser};

use crate::cli::Fatal;
use crate::cli::exit::Exit;
use crate::client::{Outgoing, Receive};
use crate::message::{Address, MAX_PRIORITY, Name, Source, parse_duration};
use crate::wire::Limits;
use crate::wire::options::{Opt, Options};

/// Which messages are meant.
#[derive(Args)]
pub struct Selection {
    /// queue/NAME or topic/NAME
    #[arg(value_parser = Source::parse_plain)]
    address: Source,
    /// A durable subscription of the topic
    #[arg(long, value_name = "NAME", value_parser = Name::new)]
    subscription: Option<Name>,
    /// Only messages that match this JMS selector, like "region = 'EU'"
    #[arg(long, value_parser = selector)]
    pub selector: Option<String>,
}

impl Selection {
    pub fn source(&self) -> Result<Source, Fatal> {
        match (self.address.clone(), self.subscription.clone()) {
            (source, None) => Ok(source),
            (Source::Topic(topics), Some(name)) => Ok(Source::Subscription(topics, name)),
            _ => Err(Exit::Usage.because("--subscription needs an address like topic/NAME")),
        }
    }
}

/// To the gateway an empty selector means every message, which an unset variable should not.
fn selector(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is empty; to mean every message, leave it out"),
        _ => Ok(text.to_owned()),
    }
}

/// Which messages to take, and how to hold them.
#[derive(Args)]
pub struct Taking {
    #[command(flatten)]
    selection: Selection,
    /// How soon a message returns if this program dies. It is renewed for as long as needed
    #[arg(long, default_value = "30s", value_name = "DURATION")]
    #[arg(value_parser = duration_of(Opt::Lease))]
    pub lease: Duration,
    /// The key that came with the address, if that is inbox/ID
    #[arg(long, env = "JMSGATE_INBOX_KEY", hide_env_values = true, value_name = "KEY")]
    #[arg(allow_hyphen_values = true)]
    inbox_key: Option<String>,
}

impl Taking {
    /// It has a lease unless it is from a topic with no subscription, where nothing is held.
    pub fn receive(&self, wait: Duration) -> Result<Receive, Fatal> {
        let source = self.selection.source()?;
        Ok(Receive {
            wait,
            lease: (!matches!(source, Source::Topic(_))).then_some(self.lease),
            selector: self.selection.selector.clone(),
            key: self.inbox_key.clone().filter(|_| matches!(source, Source::Inbox(_))),
            ..Receive::from(source)
        })
    }
}

/// Reads a duration that is in the range of the gateway's option.
pub fn duration_of(option: Opt) -> impl Fn(&str) -> crate::error::Result<Duration> + Clone {
    move |text| {
        Options::default().set(option, text, &Limits::default())?;
        parse_duration(text)
    }
}

/// All of a message but its body.
#[derive(Args)]
#[command(next_help_heading = "Message")]
pub struct Headers {
    /// [default: JSON for a .json, .jsonl or .ndjson file, else text or bytes]
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
    /// A string property (repeatable)
    #[arg(short, long, value_name = "NAME=TEXT", value_parser = property)]
    property: Vec<(String, String)>,
    /// Typed properties, like '{"total":5,"rush":true}'
    #[arg(long, value_name = "JSON")]
    properties: Option<String>,
    /// 0 to 9; higher goes first [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=i64::from(MAX_PRIORITY)))]
    priority: Option<u8>,
    /// Whether it survives a restart [default: true, but false for a request]
    #[arg(long, value_name = "BOOL", hide_possible_values = true)]
    persistent: Option<bool>,
    /// Expire this long after the send, like 90s or 12h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    ttl: Option<Duration>,
    /// Hold it back for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    delay: Option<Duration>,
    /// Messages of a group are delivered one at a time, in order
    #[arg(long, value_name = "TEXT")]
    group: Option<String>,
    /// JMSCorrelationID
    #[arg(long, value_name = "TEXT")]
    correlation_id: Option<String>,
    /// JMSType
    #[arg(long = "type", value_name = "TEXT")]
    jms_type: Option<String>,
    /// Where replies should go
    #[arg(long, value_name = "ADDRESS", value_parser = Address::parse)]
    reply_to: Option<Address>,
}

impl From<Headers> for Outgoing {
    fn from(headers: Headers) -> Self {
        Self {
            content_type: headers.content_type,
            correlation_id: headers.correlation_id,
            jms_type: headers.jms_type,
            reply_to: headers.reply_to,
            priority: headers.priority,
            persistent: headers.persistent,
            ttl: headers.ttl,
            delay: headers.delay,
            group: headers.group,
            properties: headers.properties,
            text_properties: headers.property,
            ..Self::default()
        }
    }
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has no =; write it like region=EU")?;
    Ok((name.to_owned(), value.to_owned()))
}
