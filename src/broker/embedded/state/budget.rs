//! A bound on memory, of which shares return when they are dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Kind, Result};

pub struct Budget {
    used: Arc<AtomicU64>,
    limit: u64,
    /// What to tell a client when it is spent.
    refusal: &'static str,
}

pub struct Charge {
    used: Arc<AtomicU64>,
    bytes: u64,
}

impl Budget {
    pub fn new(limit: u64, refusal: &'static str) -> Self {
        Self { used: Arc::default(), limit, refusal }
    }

    pub fn charge(&mut self, bytes: usize) -> Result<Charge> {
        let bytes = bytes as u64;
        if self.used.load(Relaxed) + bytes > self.limit {
            return Err(Kind::LimitReached.because(self.refusal));
        }
        self.used.fetch_add(bytes, Relaxed);
        Ok(Charge { used: self.used.clone(), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}
