//! Turns what a queue knows about messages into the messages themselves.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::host::Host;
use super::journal::{Errand, Part, Reader, StorageError, Wanted};
use super::record::Place;
use super::state::{Content, Stored};
use crate::error::{Error, Kind, Result};
use crate::heap;
use crate::message::{Address, Message, Source, Value};
use crate::selector::Selector;

/// How many segments are read at once. Within one, reads take turns, so that receivers who miss
/// the cache together wait for one block and don't each fetch it.
const TURNS: usize = 8;
/// Less than this is not worth counting: the limit on connections bounds it.
const UNCOUNTED_BYTES: usize = 32 << 10;
const MAX_WAIT_FOR_MEMORY: Duration = Duration::from_secs(10);
/// Reading more than this from the cache would hold up the thread's other requests.
const QUICK_BYTES: usize = 256 << 10;
/// Decoding a message takes about as long as copying and checking this many bytes.
const HANDLING_BYTES: usize = 1 << 10;

/// While one is held, no segment that was needed when it was taken is deleted.
pub type Pin = Arc<oneshot::Sender<()>>;

pub struct Loader {
    host: Host,
    pub reader: Arc<Reader>,
    turns: [Arc<Mutex<()>>; TURNS],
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
    async fn make_room(&self, messages: &[Stored]) -> Result<Option<OwnedSemaphorePermit>> {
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
            Ok(permit) => {
                heap::count_intake(bytes);
                Ok(permit.ok())
            }
            Err(_) => Err(Kind::LimitReached.because(
                "too many large messages are on their way to slow receivers; \
                 retry, or raise limits.outgoing-memory",
            )),
        }
    }

    /// Each message as a receiver sees it, and the share of memory that they take.
    pub async fn load_within_budget(
        &self,
        messages: &[Stored],
        pin: &Pin,
    ) -> Result<(Vec<Result<Arc<Message>>>, Option<Arc<OwnedSemaphorePermit>>)> {
        let memory = self.make_room(messages).await?.map(Arc::new);
        // A read on another thread goes on when its receiver has gone, and must still count.
        let counted = memory.clone();
        let finish = move |message, place: &Place| {
            let _counted = &counted;
            present(message, place)
        };
        let errand = match messages.first().map(|stored| &stored.place.source) {
            Some(Source::Queue(_)) => Errand::ReadOnce,
            _ => Errand::Delivery,
        };
        Ok((self.map(messages, Part::Whole, errand, pin, finish).await, memory))
    }

    /// A message as a receiver sees it, perhaps without its body.
    pub async fn load_head(&self, stored: Stored, pin: &Pin) -> Result<Arc<Message>> {
        let mut heads = self.map(&[stored], Part::Head, Errand::Delivery, pin, present).await;
        heads.pop().unwrap_or_else(|| Err(stopped()))
    }

    /// Each message as it was written.
    pub async fn load_as_stored(
        &self,
        messages: &[Stored],
        pin: &Pin,
    ) -> Vec<Result<Arc<Message>>> {
        self.map(messages, Part::Whole, Errand::Scan, pin, |message, _| message).await
    }

    /// Whether `selector` selects each message at its next delivery.
    pub async fn verdicts(
        &self,
        selector: &Selector,
        messages: &[Stored],
        pin: &Pin,
    ) -> Vec<Result<bool>> {
        let selector = selector.clone();
        let judge = move |head, place: &Place| {
            selector.matches(&present(head, place), u32::from(place.deliveries) + 1)
        };
        let errand = if messages.len() == 1 { Errand::LookUp } else { Errand::Scan };
        self.map(messages, Part::Head, errand, pin, judge).await
    }

    /// Reads each message and gives it to `finish`: here while that is quick, and otherwise on
    /// another thread.
    async fn map<T: Send + 'static>(
        &self,
        messages: &[Stored],
        part: Part,
        errand: Errand,
        pin: &Pin,
        finish: impl Fn(Arc<Message>, &Place) -> T + Send + 'static,
    ) -> Vec<Result<T>> {
        let mut done = Vec::with_capacity(messages.len());
        let is_quick =
            messages.iter().map(|stored| effort(stored, part)).sum::<usize>() <= QUICK_BYTES;
        if is_quick {
            let at_hand = |wanted| {
                let in_page_cache =
                    || (messages.len() == 1).then(|| self.reader.read_without_waiting(wanted))?;
                self.reader.cached(wanted).or_else(in_page_cache).map(Ok)
            };
            done.extend(messages.iter().map_while(|stored| {
                Some(read(stored, part, at_hand)?.map(|message| finish(message, &stored.place)))
            }));
        }
        let rest = messages[done.len()..].to_vec();
        let Some(turn) = rest.first().map(|first| self.turn_for(first)) else { return done };
        let (host, reader, pin) = (self.host.clone(), self.reader.clone(), pin.clone());
        let on_disk = |stored: &Stored| match stored.content {
            Content::Disk(location) => Some(Wanted::new(location, stored.body_len, part)),
            Content::Memory(_) => None,
        };
        let wanted: Arc<[_]> = rest.iter().filter_map(on_disk).collect();
        let is_at_hand = {
            let (reader, wanted) = (reader.clone(), wanted.clone());
            move || is_quick && reader.has_all(&wanted)
        };
        let from_disk = move || {
            let _pin = pin;
            let mut fetched = reader.read_all(&wanted, errand);
            let one = |stored: &Stored| {
                let message = read(stored, part, |_| fetched.next())?;
                Some(message.map(|message| finish(message, &stored.place)))
            };
            rest.iter().filter_map(one).collect::<Vec<_>>()
        };
        // A task of its own, since a stream whose reader has stalled would sit on its turn.
        let reading = AbortOnDropHandle::new(tokio::spawn(async move {
            let _turn = turn.lock().await;
            // Whoever had the turn before may have brought these very bytes.
            if is_at_hand() { Ok(from_disk()) } else { host.offload(from_disk).await }
        }));
        done.extend(reading.await.into_iter().flatten().flatten());
        done.resize_with(messages.len(), || Err(stopped()));
        done
    }

    fn turn_for(&self, stored: &Stored) -> Arc<Mutex<()>> {
        match stored.content {
            Content::Disk(location) => self.turns[location.segment as usize % TURNS].clone(),
            Content::Memory(_) => self.turns[0].clone(),
        }
    }
}

pub fn stopped() -> Error {
    Kind::ShuttingDown.because("the broker has stopped; retry later")
}

/// In bytes to go through.
fn effort(stored: &Stored, part: Part) -> usize {
    let untouched = part == Part::Head || matches!(stored.content, Content::Memory(_));
    HANDLING_BYTES + stored.size() - if untouched { stored.body_len as usize } else { 0 }
}

/// `None` if the message is on disk and `fetch` does not get its bytes.
fn read(
    stored: &Stored,
    part: Part,
    fetch: impl FnOnce(Wanted) -> Option<io::Result<Bytes>>,
) -> Option<Result<Arc<Message>>> {
    let wanted = match &stored.content {
        Content::Disk(location) => Wanted::new(*location, stored.body_len, part),
        Content::Memory(message) => return Some(Ok(resident(message, &stored.place))),
    };
    let source = &stored.place.source;
    let bytes = fetch(wanted)?.map_err(StorageError::from);
    Some(bytes.and_then(|bytes| wanted.decode(&bytes, source)).map(Arc::new).map_err(|error| {
        let why = format!(
            "a message of {source} can't be read: {error}; if that lasts, receive the others \
             there and purge it, or stop the gateway and run jmsgate repair"
        );
        tracing::error!("{why}");
        Kind::BrokerUnavailable.because(why)
    }))
}

/// An inbox keeps even a persistent message in memory, and so does the queue it is moved to.
fn resident(message: &Arc<Message>, place: &Place) -> Arc<Message> {
    if message.persistent && !matches!(place.source, Source::Inbox(_)) {
        return Arc::new(Message { persistent: false, ..Message::clone(message) });
    }
    message.clone()
}

/// Adds what a message's place says about it. A message in memory is copied only if that changes it.
fn present(mut message: Arc<Message>, place: &Place) -> Arc<Message> {
    if let Source::Queue(name) = &place.source
        && !matches!(&message.destination, Address::Queue(own) if own == name)
    {
        Arc::make_mut(&mut message).destination = Address::Queue(name.clone());
    }
    if (message.expires, message.deliver_at) != (place.expires, place.due) {
        let message = Arc::make_mut(&mut message);
        (message.expires, message.deliver_at) = (place.expires, place.due);
    }
    if let Some(dead) = &place.dead {
        let origin = dead.origin.to_plain_with_subscription();
        Arc::make_mut(&mut message).properties = (message.properties)
            .with("dlqReason", Value::String(dead.reason.clone()))
            .with("dlqOrigin", Value::String(origin.into()));
    }
    message
}
