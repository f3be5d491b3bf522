//! Idempotency keys.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::ledger::Ledger;
use crate::broker::Idempotency;
use crate::broker::embedded::record::{Key, Location, Record};
use crate::error::{Kind, Result};
use crate::message::{IdRange, Timestamp};

const LIFETIME: Duration = Duration::from_secs(600);
/// About what one key takes in the two trees.
const BYTES_PER_KEY: u64 = 224;

struct Known {
    key: Key,
    /// Where its record lies, once that is durable.
    location: Option<Location>,
}

pub enum Lookup {
    New,
    /// Its first commit is on its way to the disk, and may yet be refused.
    Unsettled,
    Repeat(IdRange),
}

pub struct Keys {
    known: BTreeMap<u128, Known>,
    by_expiry: BTreeSet<(Timestamp, u128)>,
    capacity: u64,
}

impl Keys {
    pub fn new(budget_bytes: u64) -> Self {
        let capacity = budget_bytes / BYTES_PER_KEY;
        Self { known: BTreeMap::new(), by_expiry: BTreeSet::new(), capacity }
    }

    pub fn look_up(&self, asked: Idempotency, now: Timestamp) -> Result<Lookup> {
        match self.known.get(&asked.key) {
            Some(Known { location: None, .. }) => Ok(Lookup::Unsettled),
            Some(Known { key, .. }) if key.expires <= now => Ok(Lookup::New),
            Some(Known { key, .. }) if key.idempotency == asked => Ok(Lookup::Repeat(key.ids)),
            Some(_) => Err(Kind::IdempotencyMismatch.because(
                "this Idempotency-Key was used in the last 10 minutes with another body or \
                 other options; give each request a key of its own",
            )),
            None if self.known.len() as u64 >= self.capacity => Err(Kind::LimitReached.because(
                "the memory for idempotency keys is full; retry when older keys have expired, \
                 send in batches, or raise limits.idempotency-memory",
            )),
            None => Ok(Lookup::New),
        }
    }

    pub fn add(&mut self, ledger: &mut Ledger, idempotency: Idempotency, ids: IdRange) {
        let key = Key { idempotency, ids, expires: ledger.now.wall + LIFETIME };
        self.insert(ledger, key, None);
        ledger.log(Record::Key(key));
    }

    pub fn insert(&mut self, ledger: &mut Ledger, key: Key, location: Option<Location>) {
        self.remove(ledger, key.idempotency.key);
        if let Some(location) = location {
            ledger.occupy(location.segment, location.len);
        }
        self.by_expiry.insert((key.expires, key.idempotency.key));
        self.known.insert(key.idempotency.key, Known { key, location });
    }

    /// A key's record is durable. The key may have expired, and even been used again, meanwhile.
    pub fn written(&mut self, ledger: &mut Ledger, key: Key, location: Location) {
        if self.known.get(&key.idempotency.key).is_some_and(|known| known.key == key) {
            self.insert(ledger, key, Some(location));
        }
    }

    pub fn remove(&mut self, ledger: &mut Ledger, digest: u128) {
        let Some(Known { key, location }) = self.known.remove(&digest) else { return };
        self.by_expiry.remove(&(key.expires, digest));
        if let Some(location) = location {
            ledger.vacate(location.segment, location.len);
        }
    }

    /// Rounded up to a second, so that a stream of keys doesn't keep the timer busy.
    pub fn deadline(&self) -> u64 {
        self.by_expiry.first().map_or(u64::MAX, |(expires, _)| expires.0.next_multiple_of(1000))
    }

    pub fn forget_expired(&mut self, ledger: &mut Ledger, at_most: usize) {
        for _ in 0..at_most {
            match self.by_expiry.first() {
                Some(&(expires, digest)) if expires <= ledger.now.wall => {
                    self.remove(ledger, digest)
                }
                _ => break,
            }
        }
    }

    /// Of `count` keys from `start` on, records again those in segments before `segment`.
    /// Returns where to go on.
    pub fn carry_forward(
        &self,
        ledger: &mut Ledger,
        segment: u32,
        start: u128,
        count: usize,
    ) -> Option<u128> {
        let mut known = self.known.range(start..);
        for (_, Known { key, location }) in known.by_ref().take(count) {
            if location.is_some_and(|location| location.segment < segment) {
                ledger.log(Record::Key(*key));
            }
        }
        known.next().map(|(digest, _)| *digest)
    }
}
