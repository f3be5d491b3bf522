//! Turns what a queue knows about messages into the messages themselves.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, oneshot};

use super::host::Host;
use super::journal::{Part, Reader, StorageError, Wanted};
use super::record::Place;
use super::state::{Content, Stored};
use crate::error::{Kind, Result};
use crate::message::{Address, Message, Source, Value};
use crate::selector::Selector;

/// How many segments are read at once. Within one, reads take turns, so that receivers who miss
/// the cache together wait for one block and don't each fetch it.
const TURNS: usize = 8;
/// Less than this is not worth counting: the limit on connections bounds it.
const UNCOUNTED_BYTES: usize = 32 << 10;
const MAX_WAIT_FOR_MEMORY: Duration = Duration::from_secs(10);
/// How many bytes of heads a selector has in memory at once.
const HEADS_BYTES: usize = 1 << 20;

/// While one is held, no segment that was needed when it was taken is deleted.
pub type Pin = Arc<oneshot::Sender<()>>;

pub struct Loader {
    host: Host,
    pub reader: Arc<Reader>,
    turns: [Mutex<()>; TURNS],
    /// In KiB.
    outgoing: Arc<Semaphore>,
    outgoing_limit: u32,
}

impl Loader {
    pub fn new(host: Host, reader: Reader, outgoing_bytes: u64) -> Self {
        let outgoing_limit = (outgoing_bytes >> 10).clamp(1, 1 << 28) as u32;
        let outgoing = Arc::new(Semaphore::new(outgoing_limit as usize));
        Self { host, reader: Arc::new(reader), turns: Default::default(), outgoing, outgoing_limit }
    }

    /// Waits for a share of the memory for messages on their way to receivers.
    pub async fn make_room(&self, messages: &[Stored]) -> Result<Option<OwnedSemaphorePermit>> {
        let bytes: usize = messages.iter().map(Stored::size).sum();
        if bytes <= UNCOUNTED_BYTES {
            return Ok(None);
        }
        let kib = u32::try_from(bytes >> 10).unwrap_or(u32::MAX).min(self.outgoing_limit);
        match tokio::time::timeout(
            MAX_WAIT_FOR_MEMORY,
            self.outgoing.clone().acquire_many_owned(kib),
        )
        .await
        {
            Ok(permit) => Ok(permit.ok()),
            Err(_) => Err(Kind::LimitReached.because(
                "too many large messages are on their way to slow receivers; \
                 retry, or raise limits.outgoing-memory",
            )),
        }
    }

    /// Each message as a receiver sees it.
    pub async fn load(
        &self,
        messages: &[Stored],
        part: Part,
        _pin: &Pin,
    ) -> Vec<Result<Arc<Message>>> {
        self.load_with(messages, part, present).await
    }

    /// Each message as it was written.
    pub async fn load_as_stored(
        &self,
        messages: &[Stored],
        _pin: &Pin,
    ) -> Vec<Result<Arc<Message>>> {
        self.load_with(messages, Part::Whole, |message, _| message).await
    }

    async fn load_with(
        &self,
        messages: &[Stored],
        part: Part,
        present: fn(Message, &Place) -> Message,
    ) -> Vec<Result<Arc<Message>>> {
        let mut loaded = Vec::with_capacity(messages.len());
        let mut fetched = Vec::new().into_iter();
        for (index, stored) in messages.iter().enumerate() {
            let wanted = match &stored.content {
                Content::Disk(location) => Wanted::new(*location, stored.body_len, part),
                Content::Memory(message) => {
                    loaded.push(Ok(present_resident(message, &stored.place)));
                    continue;
                }
            };
            let bytes = match fetched.next().or_else(|| self.reader.cached(wanted).map(Ok)) {
                Some(bytes) => bytes,
                None => {
                    fetched = Box::pin(self.fetch(&messages[index..], part)).await.into_iter();
                    fetched
                        .next()
                        .unwrap_or_else(|| Err(io::Error::other("the read was cancelled")))
                }
            };
            let message = bytes
                .map_err(StorageError::from)
                .and_then(|bytes| wanted.decode(&bytes, &stored.place.source));
            loaded.push(message.map(|message| Arc::new(present(message, &stored.place))).map_err(
                |error| {
                    let why = format!(
                        "a message of {} can't be read: {error}; if that lasts, receive the \
                         others there and purge it, or stop the gateway and run jmsgate repair",
                        stored.place.source
                    );
                    tracing::error!("{why}");
                    Kind::BrokerUnavailable.because(why)
                },
            ));
        }
        loaded
    }

    /// The bytes of those of `messages` that are on disk, or of the first few of them.
    async fn fetch(&self, messages: &[Stored], part: Part) -> Vec<io::Result<Bytes>> {
        let wanted: Vec<_> = messages
            .iter()
            .filter_map(|stored| match stored.content {
                Content::Disk(location) => Some(Wanted::new(location, stored.body_len, part)),
                Content::Memory(_) => None,
            })
            .collect();
        let Some(first) = wanted.first().copied() else { return Vec::new() };
        let alone = wanted.len() == 1;
        if alone && let Some(bytes) = self.reader.read_without_waiting(first) {
            return vec![Ok(bytes)];
        }
        let _turn = self.turns[first.segment() as usize % TURNS].lock().await;
        if let Some(bytes) = self.reader.cached(first) {
            return vec![Ok(bytes)];
        }
        let reader = self.reader.clone();
        let read = move || wanted.into_iter().map(|wanted| reader.read(wanted, alone)).collect();
        self.host.offload(read).await.unwrap_or_default()
    }

    /// Whether `selector` selects each message at its next delivery.
    pub async fn verdicts(
        &self,
        selector: &Selector,
        messages: &[Stored],
        pin: &Pin,
    ) -> Vec<Result<bool>> {
        let mut verdicts = Vec::with_capacity(messages.len());
        let mut bytes = 0;
        let slices = messages.split_inclusive(move |stored| {
            bytes += stored.size() - stored.body_len as usize;
            let full = bytes >= HEADS_BYTES;
            bytes *= usize::from(!full);
            full
        });
        for slice in slices.collect::<Vec<_>>() {
            let heads = self.load(slice, Part::Head, pin).await;
            for (head, stored) in heads.into_iter().zip(slice) {
                let count = u32::from(stored.place.deliveries) + 1;
                verdicts.push(head.map(|head| selector.matches(&head, count)));
                // A long scan of cached messages must let other requests in.
                tokio::task::coop::consume_budget().await;
            }
        }
        verdicts
    }
}

/// Adds what a message's place says about it.
fn present(mut message: Message, place: &Place) -> Message {
    if let Source::Queue(name) = &place.source {
        message.destination = Address::Queue(name.clone());
    }
    (message.expires, message.deliver_at) = (place.expires, place.due);
    if let Some(dead) = &place.dead {
        let origin = dead.origin.to_plain_with_subscription();
        message.properties = (message.properties)
            .with("dlqReason", Value::String(dead.reason.clone()))
            .with("dlqOrigin", Value::String(origin.into()));
    }
    message
}

fn present_resident(message: &Arc<Message>, place: &Place) -> Arc<Message> {
    let moved = matches!(place.source, Source::Queue(_))
        && Source::from(&message.destination) != place.source;
    let retimed = (place.expires, place.due) != (message.expires, message.deliver_at);
    if moved || place.dead.is_some() || retimed {
        // An inbox keeps even a persistent message in memory, and so does the queue it is moved to.
        Arc::new(present(Message { persistent: false, ..Message::clone(message) }, place))
    } else {
        message.clone()
    }
}
