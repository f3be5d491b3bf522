//! Cursors that the gateway keeps, for clients that poll a topic and can't carry one themselves.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, timeout};

use super::shelf::RETENTION;
use super::{Cursor, Heard};
use crate::broker::{Claim, Custodian, Delivery, Receipt};
use crate::error::{Kind, Result};
use crate::gateway::Gateway;
use crate::gateway::access::Caller;
use crate::gateway::receive::DEFAULT_WAIT;
use crate::message::{Pattern, Text};
use crate::wire::options::Options;

const MAX_BOOKMARKS: usize = 10_000;
/// Even a poll that would not wait lets the response before it finish.
const MIN_WAIT_FOR_TURN: Duration = Duration::from_secs(1);

pub struct Poller<'a> {
    /// Only its caller's polls share it.
    pub id: &'a str,
    /// The id was made up for this poll, and the client may never come back with it.
    pub is_tentative: bool,
    /// After this poll, it starts afresh.
    pub is_last: bool,
}

/// It is locked from the start of a poll until its message has been handed over.
type Place = Arc<tokio::sync::Mutex<Option<Cursor>>>;

struct Bookmark {
    place: Place,
    /// Until when it must be kept. It stays for as long as there is room.
    wanted_until: Instant,
}

/// The caller's name, the poller's id and the topics.
type Key = (Option<Text>, Text, Pattern);

#[derive(Default)]
pub struct Bookmarks(Mutex<HashMap<Key, Bookmark>>);

impl Bookmarks {
    fn place(&self, caller: &Caller, poller: &Poller<'_>, topics: &Pattern) -> Result<Place> {
        let key = (caller.name().map(Text::from), poller.id.into(), topics.clone());
        let (mut all, now) = (self.0.lock(), Instant::now());
        if all.len() >= MAX_BOOKMARKS && !all.contains_key(&key) {
            all.retain(|_, bookmark| bookmark.wanted_until > now);
            if all.len() >= MAX_BOOKMARKS {
                return Err(Kind::LimitReached.because(format!(
                    "{MAX_BOOKMARKS} clients are polling topics; unsubscribe some, or reuse a clientId"
                )));
            }
        }
        let new = || Bookmark { place: Place::default(), wanted_until: now };
        let bookmark = all.entry(key).or_insert_with(new);
        bookmark.wanted_until =
            if poller.is_tentative || poller.is_last { now } else { now + RETENTION };
        Ok(bookmark.place.clone())
    }
}

/// Moves a bookmark once the message that it would pass has been handed over.
struct Advance {
    place: Mutex<OwnedMutexGuard<Option<Cursor>>>,
    to: Option<Cursor>,
}

impl Custodian for Advance {
    fn consume(&self, _: &Receipt) {
        **self.place.lock() = self.to;
    }

    fn hand_back(&self, _: &Receipt) {}
}

impl Gateway {
    /// Waits for the message after the last one that reached `poller`. A gap is reported once.
    /// `topics` come from [`Self::unsubscribed`], which has checked the grant.
    pub async fn poll(
        &self,
        caller: &Caller,
        poller: Poller<'_>,
        topics: &Pattern,
        mut options: Options,
    ) -> Result<Option<Delivery>> {
        let (began, wait) = (Instant::now(), options.wait.unwrap_or(DEFAULT_WAIT));
        let turn = self.bookmarks.place(caller, &poller, topics)?.lock_owned();
        let Ok(mut place) = timeout(wait.max(MIN_WAIT_FOR_TURN), turn).await else {
            return Ok(None);
        };
        // Marked before the wait, so that even a first poll can be abandoned with nothing lost.
        let after = match *place {
            Some(cursor) => cursor,
            None => *place.insert(self.reader(topics).await?.cursor()),
        };
        options.after = Some(after.to_string().into());
        options.wait = Some(wait.saturating_sub(began.elapsed()));
        let Heard { entries, cursor } = self.hear(caller, topics, &options).await?;
        let to = Some(cursor).filter(|_| !poller.is_last);
        let Some(entry) = entries.iter().flatten().next() else {
            *place = to;
            return entries.map(|_| None).map_err(|gap| {
                gap.kind.because(
                    "messages since this client's last poll may have been missed, as they are no \
                     longer kept; poll again to go on, and poll more often",
                )
            });
        };
        let advance = Arc::new(Advance { place: Mutex::new(place), to });
        let claim = Claim::new(Receipt(String::new()), advance);
        Ok(Some(Delivery { message: entry.message.clone(), count: 1, claim }))
    }

    /// Forgets where a poller is, in every topic.
    pub fn forget_poller(&self, caller: &Caller, poller: &str) {
        let mut all = self.bookmarks.0.lock();
        all.retain(|(owner, id, _), _| id != poller || owner.as_deref() != caller.name());
    }
}
