//! A bound on the memory of the bodies that are in flight in one direction.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::error::{Error, Kind, Result};
use crate::heap;

/// A budget counts these. A body's first is free, like the connection's own buffers.
pub const UNIT: usize = 16 << 10;
/// Long enough for a burst of large bodies to pass, short enough to refuse quickly.
const WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Budget {
    free: Arc<Semaphore>,
    units: usize,
    /// What there is too much of when it is spent.
    crowd: &'static str,
}

/// A body's part of a budget, which it gives back when this is dropped.
#[derive(Default)]
pub struct Share(Option<OwnedSemaphorePermit>);

impl Budget {
    pub fn new(bytes: usize, crowd: &'static str) -> Self {
        let units = bytes.div_ceil(UNIT);
        Self { free: Arc::new(Semaphore::new(units)), units, crowd }
    }

    /// Makes `share` cover `bytes`, if there is room now.
    pub fn grow_now(&self, share: &mut Share, bytes: usize) -> Result<()> {
        if let units @ 1.. = self.shortfall(share, bytes) {
            share.add(self.free.clone().try_acquire_many_owned(units).map_err(|_| self.spent())?);
        }
        Ok(())
    }

    /// Makes `share` cover `bytes`, if there is room soon.
    pub async fn grow(&self, share: &mut Share, bytes: usize) -> Result<()> {
        let acquiring = self.free.clone().acquire_many_owned(self.shortfall(share, bytes));
        let permit = timeout(WAIT, acquiring).await.ok().and_then(Result::ok);
        share.add(permit.ok_or_else(|| self.spent())?);
        Ok(())
    }

    /// The units that are missing for `bytes`. A body larger than the whole budget takes all of it.
    fn shortfall(&self, share: &Share, bytes: usize) -> u32 {
        let held = share.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let needed = (bytes.saturating_sub(1) / UNIT).min(self.units);
        u32::try_from(needed.saturating_sub(held)).unwrap_or(u32::MAX)
    }

    fn spent(&self) -> Error {
        Kind::LimitReached.because(format!(
            "too many large {} at once; try again, or raise limits.bodies-memory",
            self.crowd
        ))
    }
}

impl Share {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn add(&mut self, permit: OwnedSemaphorePermit) {
        heap::count_intake(permit.num_permits() * UNIT);
        match &mut self.0 {
            Some(held) => held.merge(permit),
            None => self.0 = Some(permit),
        }
    }

    /// A body that keeps this share until it has been sent or dropped.
    pub fn attach(self, bytes: Vec<u8>) -> Bytes {
        match self.0 {
            Some(_permit) => Bytes::from_owner(Counted { bytes, _permit }),
            None => bytes.into(),
        }
    }
}

struct Counted {
    bytes: Vec<u8>,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
