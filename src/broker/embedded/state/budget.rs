//! A bound on memory, of which shares return when they are dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;

use crate::error::{Kind, Result};
use crate::message::Text;

/// How many bytes are in use.
type Tally = Arc<AtomicU64>;

pub struct Budget {
    used: Tally,
    limit: u64,
    /// What to tell a client when it is spent.
    refusal: &'static str,
    owners: HashMap<Text, Tally>,
}

pub struct Charge {
    used: Tally,
    pub owner: Option<Tally>,
    bytes: u64,
}

impl Budget {
    pub fn new(limit: u64, refusal: &'static str) -> Self {
        Self { used: Arc::default(), limit, refusal, owners: HashMap::default() }
    }

    pub fn owner(&mut self, name: &str) -> Tally {
        if self.owners.len() == self.owners.capacity() {
            self.owners.retain(|_, tally| Arc::strong_count(tally) > 1);
            self.owners.reserve(self.owners.len());
        }
        self.owners.entry(name.into()).or_default().clone()
    }

    /// An `owner` gets at most three quarters of what the others leave, so it can't starve them.
    pub fn charge(&mut self, bytes: usize, owner: Option<Tally>) -> Result<Charge> {
        let bytes = bytes as u64;
        let free = self.limit.checked_sub(self.used.load(Relaxed) + bytes);
        let owned = owner.as_ref().map_or(0, |owner| owner.load(Relaxed) + bytes);
        if free.is_none_or(|free| owned / 3 > free) {
            return Err(Kind::LimitReached.because(self.refusal));
        }
        for tally in owner.iter().chain([&self.used]) {
            tally.fetch_add(bytes, Relaxed);
        }
        Ok(Charge { used: self.used.clone(), owner, bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for tally in self.owner.iter().chain([&self.used]) {
            tally.fetch_sub(self.bytes, Relaxed);
        }
    }
}
