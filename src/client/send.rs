//! Sends, requests, replies and pings.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, Method};
use serde::Serialize;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::call::{self, Call};
use super::{Client, Error, Page, Result};
use crate::message::Address;
use crate::wire::documents::{Count, Pong};
use crate::wire::headers;
use crate::wire::options::Opt;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// A message to send. What is left out takes the gateway's default.
#[derive(Clone, Debug, Default)]
pub struct Outgoing {
    pub body: Bytes,
    pub content_type: Option<String>,
    /// Makes the send safe to repeat for 10 minutes.
    pub idempotency_key: Option<String>,
    pub correlation_id: Option<String>,
    pub jms_type: Option<String>,
    pub reply_to: Option<Address>,
    pub priority: Option<u8>,
    pub persistent: Option<bool>,
    pub ttl: Option<Duration>,
    pub delay: Option<Duration>,
    pub group: Option<String>,
    /// Typed properties, as a JSON object.
    pub properties: Option<String>,
    /// Further properties, which are strings.
    pub text_properties: Vec<(String, String)>,
}

#[derive(Debug, Serialize)]
pub struct Sent {
    pub id: String,
    /// Its idempotency key was known, so nothing new was stored.
    pub duplicate: bool,
}

/// A batch that is on its way but for its last byte. Dropping it sends nothing.
pub struct Begun {
    turn: oneshot::Sender<()>,
    sending: AbortOnDropHandle<Result<u64>>,
}

impl Begun {
    /// As [`Client::send_lines`], or `None` if it broke off while it waited, with nothing sent.
    pub async fn finish(self) -> Option<Result<u64>> {
        self.turn.send(()).ok()?;
        let answer = self.sending.await;
        Some(answer.unwrap_or_else(|error| Err(Error::Interrupted(error.to_string()))))
    }
}

impl Client {
    pub async fn send(&self, to: &Address, message: &Outgoing) -> Result<Sent> {
        sent(self.carrying("production", to, message)).await
    }

    /// Sends each non-empty line of the body as a message, all or none, and returns how many.
    pub async fn send_lines(&self, to: &Address, lines: &Outgoing) -> Result<u64> {
        counted(self.carrying("production", to, lines)).await
    }

    /// Lets a batch travel while the gateway stores the one before, which it can't overtake.
    pub fn begin_lines(&self, to: &Address, lines: &Outgoing) -> Begun {
        let (client, to, lines) = (self.clone(), to.clone(), lines.clone());
        let (turn, awaited) = oneshot::channel();
        let sending = tokio::spawn(async move {
            counted(client.carrying("production", to, &lines).ending_on(awaited)).await
        });
        Begun { turn, sending: AbortOnDropHandle::new(sending) }
    }

    /// Answers a leased request, and acknowledges it.
    pub async fn reply(&self, receipt: &str, message: &Outgoing) -> Result<Sent> {
        sent(self.carrying("reply", receipt, message)).await
    }

    /// Waits until there are that many `replies`, or until the timeout, which must not be zero.
    pub async fn request(
        &self,
        to: &Address,
        message: &Outgoing,
        timeout: Duration,
        replies: usize,
    ) -> Result<Page> {
        let call = self.carrying("request", to, message).waiting(Opt::Timeout, timeout);
        Page::read(call.option(Opt::Replies, Some(replies)).send().await?).await
    }

    pub async fn ping(&self, to: &Address, timeout: Duration) -> Result<Pong> {
        let call = self.call(Method::POST, format_args!("/jms/ping/{to}"));
        call.waiting(Opt::Timeout, timeout).json().await
    }

    fn carrying<'a>(&'a self, action: &str, to: impl Display, message: &'a Outgoing) -> Call<'a> {
        let call = self
            .call(Method::POST, format_args!("/jms/{action}/{to}"))
            .header(CONTENT_TYPE, message.content_type.as_deref())
            .header(IDEMPOTENCY_KEY, message.idempotency_key.as_deref())
            .option(Opt::CorrelationId, message.correlation_id.as_ref())
            .option(Opt::Type, message.jms_type.as_ref())
            .option(Opt::ReplyTo, message.reply_to.as_ref().map(Address::to_plain))
            .option(Opt::Priority, message.priority)
            .option(Opt::Persistent, message.persistent)
            .duration(Opt::Ttl, message.ttl)
            .duration(Opt::Delay, message.delay)
            .option(Opt::Group, message.group.as_ref())
            .option(Opt::Properties, message.properties.as_ref())
            .body(message.body.clone());
        let properties = message.text_properties.iter();
        properties
            .fold(call, |call, (name, text)| call.parameter(&format!("property.{name}"), text))
    }
}

async fn counted(lines: Call<'_>) -> Result<u64> {
    Ok(lines.option(Opt::Batch, Some("lines")).json::<Count>().await?.count)
}

async fn sent(call: Call<'_>) -> Result<Sent> {
    let response = call.send().await?;
    let id = call::header(&response, &headers::MESSAGE_ID);
    Ok(Sent {
        id: id.ok_or(Error::Foreign(response.status().as_u16()))?,
        duplicate: response.headers().contains_key(headers::DUPLICATE),
    })
}
