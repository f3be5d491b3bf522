//! `[[webhook]]` in the configuration file. No refusal quotes a URL or a secret.

use std::fmt;
use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;
use toml::Value;

use super::values::{Count, Period};
use crate::gateway::{SigningSecret, WebhookConfig};
use crate::message::{Name, Source};

const DEFAULT_CONCURRENCY: usize = 4;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60 * 60);

#[derive(Deserialize)]
#[serde(try_from = "Table")]
pub struct Webhook(pub WebhookConfig);

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Webhook({})", self.0.source)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    source: String,
    subscription: Option<String>,
    url: Target,
    secret: Option<Secret>,
    concurrency: Option<Count<1000>>,
    timeout: Option<Period>,
}

impl TryFrom<Table> for Webhook {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let source = Source::parse_plain(&table.source).map_err(|why| format!("source: {why}"))?;
        let subscription = table.subscription.as_deref().map(Name::new).transpose();
        let source = match (source, subscription.map_err(|why| format!("subscription: {why}"))?) {
            (source @ (Source::Queue(_) | Source::Subscription(..)), None) => source,
            (Source::Topic(topics), Some(name)) => Source::Subscription(topics, name),
            (Source::Topic(_), None) => Err("a webhook on a topic needs a subscription; name one")?,
            (Source::Inbox(_), _) => Err("source: an inbox is temporary; name a queue or a topic")?,
            (_, Some(_)) => Err("subscription: only a topic has subscriptions; leave it out")?,
        };
        let timeout = table.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0);
        if timeout > LONGEST_TIMEOUT {
            return Err("timeout: it is too long; use 1h or less".to_owned());
        }
        Ok(Self(WebhookConfig {
            source,
            url: table.url.0,
            secret: table.secret.map(|secret| secret.0),
            concurrency: table.concurrency.map_or(DEFAULT_CONCURRENCY, |count| count.0),
            timeout,
        }))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Target(Url);

impl TryFrom<Value> for Target {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let url = value.as_str().and_then(|text| Url::parse(text).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("this is not an HTTP URL; write one like https://shop.example/orders")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Secret(SigningSecret);

impl TryFrom<Value> for Secret {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value.as_str().unwrap_or_default().parse().map(Self)
    }
}
