//! Requests: a send with a reply address and a correlation id, and the wait for what comes back.

mod gather;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Gateway;
use super::access::{Caller, Right};
use super::inbox::DEFAULT_IDLE;
use crate::broker::{Commit, Committed, Delivery, Temporary, TemporaryKind};
use crate::error::{Error, Kind, Result};
use crate::message::{Address, Message, MessageId, Name, Source, Text, format_duration};
use crate::wire::options::Options;
use gather::{Correlation, Mailbox};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Outcome {
    /// At least one. They are handed over as a receive's messages are.
    Replies(Vec<Delivery>),
    Sent(Sent),
}

/// What the sender of a request that does not block needs to find its reply.
pub struct Sent {
    pub committed: Committed,
    pub correlation_id: Text,
    pub reply_to: Address,
    /// If the inbox was created for this request.
    pub key: Option<String>,
}

/// A request on its way out.
struct Request<'a> {
    caller: &'a Caller,
    /// Without the message, which is still being addressed.
    commit: Commit,
    message: Message,
}

impl Gateway {
    /// A blocking request is of no use once its caller has stopped waiting.
    pub fn add_request_defaults(options: &mut Options) {
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        if !timeout.is_zero() {
            options.persistent.get_or_insert(false);
            options.ttl = options.ttl.or(options.expires.is_none().then_some(timeout));
        }
    }

    /// Sends the one message of `commit` as a request.
    pub async fn request(
        &self,
        caller: &Caller,
        mut commit: Commit,
        options: &Options,
    ) -> Result<Outcome> {
        let message = commit.sends.pop().map(Arc::unwrap_or_clone);
        let mut message =
            message.ok_or_else(|| Kind::BadBody.because("a request needs a message"))?;
        let keyed_id = commit.idempotency.and_then(|key| self.broker.id_for_key(key));
        message.id = keyed_id.unwrap_or(message.id);
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        refuse_idle_options(message.reply_to.as_ref(), options)?;
        let own = message.reply_to.as_ref().map(Source::from);
        if let Some(own) = &own {
            self.inboxes.check_key(own, options.key.as_deref())?;
            // To wait for the reply is to receive from its address.
            if !timeout.is_zero() {
                caller.require(Right::Receive, own.kind(), own.name())?;
            }
        }
        let _visit = own.and_then(|own| self.inboxes.visit(&own));
        let request = Request { caller, commit, message };
        if timeout.is_zero() {
            self.request_and_go(request, options).await.map(Outcome::Sent)
        } else {
            self.request_and_wait(request, timeout, options).await.map(Outcome::Replies)
        }
    }

    async fn request_and_wait(
        &self,
        request: Request<'_>,
        timeout: Duration,
        options: &Options,
    ) -> Result<Vec<Delivery>> {
        if self.stopping.is_cancelled() {
            self.ready()?;
        }
        let deadline = Instant::now() + timeout;
        let (address, private) = match request.message.reply_to.clone() {
            Some(own) => (own, None),
            None => {
                let temporary = request.temporary(self, options).await?;
                let private = self.inboxes.open_private(temporary);
                (Address::Inbox(private.id.clone()), Some(private))
            }
        };
        let (given, wanted) =
            (request.message.correlation_id.clone(), options.replies.unwrap_or(1));
        let mailbox = |id| {
            let correlation = Correlation::new(id, given.clone(), private.is_some());
            Mailbox::open(self, &address, correlation, wanted)
        };
        // Opened first, since a topic keeps nothing for a listener who comes late.
        let mut replies = mailbox(request.message.id).await?;
        let committed = self.commit(request.addressed(suffixed(address.clone(), options)?)).await?;
        if committed.duplicate {
            if private.is_some() {
                return Err(already_sent(committed.ids.first));
            }
            replies = mailbox(committed.ids.first).await?;
        }
        let replies = replies.gather(deadline).await?;
        if replies.is_empty() { Err(self.no_reply(timeout)) } else { Ok(replies) }
    }

    async fn request_and_go(&self, request: Request<'_>, options: &Options) -> Result<Sent> {
        let given = request.message.correlation_id.clone();
        let (committed, address, key) = match request.message.reply_to.clone() {
            Some(own) => {
                let commit = request.addressed(suffixed(own.clone(), options)?);
                (self.commit(commit).await?, own, None)
            }
            None => {
                let committed = self.send_with_new_inbox(request, options).await?;
                let first = committed.ids.first;
                let (id, key) =
                    self.inboxes.of_request(first).ok_or_else(|| already_sent(first))?;
                (committed, Address::Inbox(id), Some(key))
            }
        };
        let correlation_id = given.unwrap_or_else(|| committed.ids.first.to_string().into());
        Ok(Sent { committed, correlation_id, reply_to: suffixed(address, options)?, key })
    }

    async fn send_with_new_inbox(
        &self,
        request: Request<'_>,
        options: &Options,
    ) -> Result<Committed> {
        let temporary = request.temporary(self, options).await?;
        let id = temporary.id.clone();
        let reply_to = suffixed(Address::Inbox(id.clone()), options)?;
        let retriable = request.commit.idempotency.is_some();
        self.inboxes.open(temporary, DEFAULT_IDLE, Some(request.message.id))?;
        let committed = self.commit(request.addressed(reply_to)).await;
        let needed = match &committed {
            Ok(committed) => !committed.duplicate,
            Err(error) => retriable && error.kind == Kind::OutcomeUnknown,
        };
        match &committed {
            _ if !needed => self.inboxes.close(&id),
            Ok(committed) => self.inboxes.confirm(committed.ids.first, id),
            Err(_) => {}
        }
        committed
    }

    /// Also when stopping, since `shutting-down` would promise that nothing was sent.
    fn no_reply(&self, timeout: Duration) -> Error {
        Kind::ReplyTimeout.because(if self.stopping.is_cancelled() {
            "the request was sent, but the gateway is stopping and cannot wait for the reply".into()
        } else {
            format!(
                "no reply came within {}; check that a responder is receiving, or raise timeout",
                format_duration(timeout)
            )
        })
    }
}

impl Request<'_> {
    async fn temporary(&self, gateway: &Gateway, options: &Options) -> Result<Temporary> {
        let kind = options.kind.unwrap_or(match self.message.destination {
            Address::Topic(_) => TemporaryKind::Topic,
            _ => TemporaryKind::Queue,
        });
        gateway.broker.temporary(kind, gateway.mark, self.caller.name()).await
    }

    /// By default it correlates by its own id, so both JMS conventions give the same reply.
    fn addressed(self, reply_to: Address) -> Commit {
        let Self { mut commit, mut message, .. } = self;
        message.reply_to = Some(reply_to);
        message.correlation_id.get_or_insert_with(|| message.id.to_string().into());
        commit.sends.push(Arc::new(message));
        commit
    }
}

/// Refuses an option that would have no effect.
fn refuse_idle_options(reply_to: Option<&Address>, options: &Options) -> Result<()> {
    let why = match reply_to {
        None if options.key.is_some() => "key: it belongs to an inbox; name that in reply-to",
        Some(_) if options.kind.is_some() => {
            "kind: it is for an inbox that the gateway creates; leave it out with reply-to"
        }
        Some(Address::Queue(_) | Address::Topic(_)) if options.reply_suffix.is_some() => {
            "reply-suffix: only an inbox's address takes one; leave it out with a queue or topic"
        }
        _ if options.replies.is_some() && options.timeout == Some(Duration::ZERO) => {
            "replies: with timeout=0 nothing is gathered; receive from the reply address with max"
        }
        _ => return Ok(()),
    };
    Err(Kind::BadOption.because(why))
}

fn suffixed(address: Address, options: &Options) -> Result<Address> {
    let Some(suffix) = options.reply_suffix.as_deref() else { return Ok(address) };
    let name = [address.name(), "/", suffix.strip_prefix('/').unwrap_or(suffix)].concat();
    Name::new(name.strip_suffix('/').unwrap_or(&name))
        .map(Address::Inbox)
        .map_err(|error| error.kind.because(format!("reply-suffix: {error}")))
}

fn already_sent(first: MessageId) -> Error {
    Kind::Conflict.because(format!(
        "this Idempotency-Key was already sent as {first}, whose reply address is not open to a \
         retry; to be able to retry, give a reply-to of your own"
    ))
}
