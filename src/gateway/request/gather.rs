//! Picks a request's replies out of what comes to its reply address.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::mpsc;
use tokio::time::timeout_at;

use crate::broker::{Claim, Custodian, Delivery, Guard, Receipt, Receive};
use crate::error::Result;
use crate::gateway::{Gateway, PAGE_BYTES};
use crate::message::{Address, Message, MessageId, Source, Text};
use crate::selector::Selector;

/// Tells one request's replies from all others.
pub struct Correlation {
    /// As it is, and as Artemis shows it to its Java client: labelled a UUID of version 1.
    message_ids: [String; 2],
    /// The caller's own correlation id.
    given: Option<Text>,
    /// Only this request has the address, so a reply need not say what it answers.
    private: bool,
}

impl Correlation {
    pub fn new(request: MessageId, given: Option<Text>, private: bool) -> Self {
        let relabelled = uuid::Builder::from_u128(request.0).with_version(uuid::Version::Mac);
        let ids = [request, MessageId(relabelled.into_uuid().as_u128())];
        Self { message_ids: ids.map(|id| id.to_string()), given, private }
    }

    fn ids(&self) -> impl Iterator<Item = &str> {
        self.given.as_deref().into_iter().chain(self.message_ids.iter().map(String::as_str))
    }

    fn matches(&self, reply: &Message) -> bool {
        match reply.correlation_id.as_deref() {
            Some(id) if self.ids().any(|ours| ours == id) => true,
            None | Some("") => self.private,
            Some(_) => false,
        }
    }

    /// On a shared address, the replies of others have to stay where they are.
    fn selector(&self) -> Option<Selector> {
        (!self.private).then(|| Selector::correlated(&self.ids().collect::<Vec<_>>()))
    }
}

pub struct Mailbox<'a> {
    gateway: &'a Gateway,
    wanted: usize,
    feed: Feed,
}

enum Feed {
    Held { source: Source, correlation: Correlation },
    Live { replies: mpsc::Receiver<Arc<Message>>, _listening: Guard },
}

impl<'a> Mailbox<'a> {
    pub async fn open(
        gateway: &'a Gateway,
        address: &Address,
        correlation: Correlation,
        wanted: usize,
    ) -> Result<Self> {
        let feed = match Source::from(address) {
            Source::Topic(topic) => {
                let (sender, replies) = mpsc::channel(wanted);
                let sink = move |message: &Arc<Message>| {
                    if correlation.matches(message) {
                        // If it is full, it already holds as many as are wanted.
                        sender.try_send(message.clone()).ok();
                    }
                };
                let _listening = gateway.broker.listen(topic, Arc::new(sink)).await?;
                Feed::Live { replies, _listening }
            }
            source => Feed::Held { source, correlation },
        };
        Ok(Self { gateway, wanted, feed })
    }

    /// Returns when it has enough, when one answer can hold no more, or when the time is up.
    pub async fn gather(mut self, deadline: Instant) -> Result<Vec<Delivery>> {
        let (mut gathered, mut bytes) = (Vec::new(), 0);
        while gathered.len() < self.wanted && bytes < PAGE_BYTES {
            let room = (self.wanted - gathered.len(), PAGE_BYTES - bytes);
            let more = match self.next(room, deadline).await {
                Ok(Some(more)) => more,
                Err(error) if gathered.is_empty() => return Err(error),
                Ok(None) | Err(_) => break,
            };
            bytes += more.iter().map(|reply| reply.message.footprint()).sum::<usize>();
            gathered.extend(more);
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(gathered)
    }

    /// The replies among the next messages to come. None means that the wait is over.
    async fn next(
        &mut self,
        (max_messages, max_bytes): (usize, usize),
        deadline: Instant,
    ) -> Result<Option<Vec<Delivery>>> {
        match &mut self.feed {
            Feed::Held { source, correlation } => {
                let receiving = self.gateway.take(Receive {
                    source: source.clone(),
                    selector: correlation.selector(),
                    max_messages,
                    max_bytes,
                    lease: None,
                    wait: deadline.saturating_duration_since(Instant::now()),
                });
                let mut came = receiving.await?;
                let any = !came.is_empty();
                // Only a private address lets strays through, and there they are nobody's.
                let strays = came.extract_if(.., |reply| !correlation.matches(&reply.message));
                strays.for_each(|stray| stray.claim.consume());
                Ok(any.then_some(came))
            }
            Feed::Live { replies, .. } => {
                let waiting = timeout_at(deadline.into(), replies.recv());
                let reply = self.gateway.stopping.run_until_cancelled(waiting).await;
                Ok(reply.and_then(Result::ok).flatten().map(|message| {
                    let claim = Claim::new(Receipt(String::new()), Arc::new(Nobody));
                    vec![Delivery { message, count: 1, claim }]
                }))
            }
        }
    }
}

/// A topic holds nothing for a listener, so there is nothing to remove or to put back.
struct Nobody;

impl Custodian for Nobody {
    fn consume(&self, _: &Receipt) {}

    fn hand_back(&self, _: &Receipt) {}
}
