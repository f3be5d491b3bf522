//! A message as its sender gave it.

use std::time::Duration;

use bytes::Bytes;

use super::options::Options;
use super::{Limits, content, properties};
use crate::error::{Kind, Result};
use crate::message::{Address, Message, MessageId, MessageType, Text, Timestamp};

/// A message that has no id and no time of sending yet, so it is the same in every retry.
#[derive(Clone, Debug)]
pub struct Draft {
    pub message: Message,
    /// In place of `message.expires`.
    pub ttl: Option<Duration>,
    /// In place of `message.deliver_at`.
    pub delay: Option<Duration>,
}

impl Draft {
    pub(super) fn new(destination: Address, traceparent: Option<Text>) -> Self {
        let mut message = Message::new(MessageId(0), destination, Timestamp(0));
        message.traceparent = traceparent;
        Self { message, ttl: None, delay: None }
    }

    /// Overrides what `options` name, and leaves the rest.
    pub(super) fn apply(&mut self, options: &Options, limits: &Limits) -> Result<()> {
        fn replace<T: Clone>(slot: &mut Option<T>, given: &Option<T>) {
            if given.is_some() {
                slot.clone_from(given);
            }
        }
        let message = &mut self.message;
        replace(&mut message.correlation_id, &options.correlation_id);
        replace(&mut message.jms_type, &options.jms_type);
        replace(&mut message.reply_to, &options.reply_to);
        replace(&mut message.group, &options.group);
        message.priority = options.priority.unwrap_or(message.priority);
        message.persistent = options.persistent.unwrap_or(message.persistent);
        if let Some(expiry) = either(options.ttl, options.expires, "ttl and expires")? {
            (self.ttl, message.expires) = expiry;
        }
        if let Some(due) = either(options.delay, options.deliver_at, "delay and deliver-at")? {
            (self.delay, message.deliver_at) = due;
        }
        if let Some(own) = &options.properties {
            message.properties = properties::merge(&message.properties, own);
            limits.properties().check(properties::size(&message.properties))?;
        }
        Ok(())
    }

    pub(super) fn fill(
        &mut self,
        content_type: Option<Text>,
        chosen: Option<MessageType>,
        body: Bytes,
        limits: &Limits,
    ) -> Result<()> {
        limits.message().check(body.len())?;
        self.message.message_type = content::classify(content_type.as_deref(), chosen, &body)?;
        self.message.content_type = content_type;
        self.message.body = body;
        Ok(())
    }

    /// The message as it is sent at `now`.
    pub fn stamp(self, id: MessageId, now: Timestamp) -> Result<Message> {
        let Self { mut message, ttl, delay } = self;
        message.id = id;
        message.timestamp = now;
        message.expires = ttl.map(|ttl| now + ttl).or(message.expires);
        message.deliver_at = delay.map(|delay| now + delay).or(message.deliver_at);
        match (message.deliver_at, message.expires) {
            (Some(due), Some(expires)) if expires <= due => Err(Kind::BadOption.because(format!(
                "the message would expire at {expires}, and not be due until {due}; \
                 shorten the delay or lengthen the ttl"
            ))),
            _ => Ok(message),
        }
    }
}

type Moment = (Option<Duration>, Option<Timestamp>);

/// A moment that is given as a duration or as a time. A duration of zero stands for no moment.
fn either(after: Option<Duration>, at: Option<Timestamp>, names: &str) -> Result<Option<Moment>> {
    match (after, at) {
        (None, None) => Ok(None),
        (Some(_), Some(_)) => {
            Err(Kind::BadOption.because(format!("{names} are both given; give one of them")))
        }
        _ => Ok(Some((after.filter(|after| !after.is_zero()), at))),
    }
}
