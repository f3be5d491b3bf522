//! The JSON documents that are neither messages nor problems.

use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use super::json;
use crate::error::Result;
use crate::message::{format_duration, parse_duration};

/// Reads a body that is a JSON object. No body is the same as `{}`.
pub fn read<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T> {
    let text = json::text(body)?;
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    // serde would also take an array, as the members in order.
    json::members(text, |_, _| Ok(()))?;
    serde_json::from_str(text).map_err(|error| json::malformed("body for this route", &error))
}

pub fn write(document: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    json::write(&mut out, document);
    out
}

/// A temporary destination.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NewInbox {
    /// Whoever knows it may send to it.
    pub address: String,
    /// Needed for everything else.
    pub key: String,
}

/// The answer to a ping that got a reply.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pong {
    /// Always true.
    pub alive: bool,
    pub round_trip_ms: f64,
}

/// A queue, topic or subscription. The totals count from the start of the gateway.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    pub address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscription: Option<String>,
    /// What a subscription collects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    pub settings: Settings,
    /// Messages that can be received now.
    pub ready: u64,
    /// Messages that are out with a receiver.
    pub leased: u64,
    /// Messages that are not due yet.
    pub delayed: u64,
    /// The size of all its bodies.
    pub bytes: u64,
    /// Receivers in a long poll.
    pub waiting: u64,
    pub oldest_age_ms: u64,
    pub sent: u64,
    pub acked: u64,
    pub redelivered: u64,
    pub expired: u64,
    pub dead_lettered: u64,
    /// Only for a topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(no_recursion)]
    pub subscriptions: Option<Vec<Destination>>,
}

/// A destination's settings. A change names only those that it changes.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// How many deliveries may fail before a message becomes a dead letter.
    #[schema(minimum = 1, maximum = 65535)]
    pub max_deliveries: Option<u16>,
    pub retry_backoff: Option<Backoff>,
    /// The queue for dead letters. Null is `queue/DLQ.<name>`.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub dead_letter_to: Option<Option<String>>,
    /// Whether expired messages become dead letters instead of being dropped.
    pub dead_letter_expired: Option<bool>,
    /// Sends are refused beyond this many messages. Null is no limit.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub max_messages: Option<Option<u64>>,
    /// Sends are refused beyond this many bytes of bodies. Null is no limit.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Option<u64>>,
}

/// The pause before a retry. The first retry has none.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Backoff {
    #[schema(value_type = Option<String>, example = "1s")]
    pub initial: Option<Span>,
    #[schema(value_type = Option<f64>, minimum = 1)]
    pub factor: Option<serde_json::Number>,
    #[schema(value_type = Option<String>, example = "5m")]
    pub max: Option<Span>,
}

/// One page of destinations.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Destinations {
    pub destinations: Vec<Destination>,
    /// If there are more, the `after` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// How many messages were taken.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub count: u64,
}

/// The receipts that could not be settled. All others were.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failures {
    pub failed: Vec<Failure>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub receipt: String,
    /// As in a problem document.
    pub code: String,
}

/// What the gateway's broker supports.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Capabilities {
    /// The gateway's version.
    pub version: String,
    pub broker: String,
    pub features: Vec<String>,
}

impl Capabilities {
    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|known| known == feature)
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub status: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Ticket {
    /// Goes in the option `ticket` of the event stream.
    pub ticket: String,
}

/// A duration as text, such as `30s`.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A bare number gets the same advice as one in quotes.
        let text = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        parse_duration(&text).map(Self).map_err(D::Error::custom)
    }
}

/// Tells a member that is null from one that is absent.
fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
