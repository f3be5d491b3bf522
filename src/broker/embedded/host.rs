//! What the broker takes from its surroundings besides the disk, so that a simulation can supply it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::state::Now;
use crate::message::Timestamp;

/// Up to this size, a write takes hardly longer than that of one block.
pub const SMALL_FRAME_BYTES: usize = 256 << 10;

pub type Work = Box<dyn FnOnce() + Send>;

pub trait System: Send + Sync {
    fn wall_clock(&self) -> Timestamp;
    /// Runs `work` where it may block.
    fn spawn_blocking(&self, work: Work);
    /// Runs work that writes a small frame and syncs it, or finds the frame empty.
    fn spawn_sync(self: Arc<Self>, _is_empty: bool, work: Work) {
        self.spawn_blocking(work);
    }
}

/// Waking another thread and being woken by it takes about 40 µs, half of a fast disk's sync. So
/// while syncs stay under this, they run in place.
const QUICK_SYNC: Duration = Duration::from_micros(300);
/// After one sync this slow, the disk has to prove itself again on another thread.
const SLOW_SYNC: Duration = Duration::from_millis(2);
const TRUSTED: u8 = 16;

#[derive(Default)]
pub struct RealSystem {
    /// Rises with each quick sync and falls with each other one.
    trust_in_disk: AtomicU8,
}

fn revise_trust(trust: u8, sync: Duration) -> u8 {
    match sync {
        _ if sync < QUICK_SYNC => (trust + 1).min(2 * TRUSTED),
        _ if sync < SLOW_SYNC => trust.saturating_sub(2),
        _ => 0,
    }
}

impl System for RealSystem {
    fn wall_clock(&self) -> Timestamp {
        Timestamp::now()
    }

    fn spawn_blocking(&self, work: Work) {
        tokio::task::spawn_blocking(work);
    }

    fn spawn_sync(self: Arc<Self>, is_empty: bool, work: Work) {
        let trust = self.trust_in_disk.load(Relaxed);
        let timed = move || {
            let started = Instant::now();
            work();
            if !is_empty {
                self.trust_in_disk.store(revise_trust(trust, started.elapsed()), Relaxed);
            }
        };
        if trust >= TRUSTED { timed() } else { drop(tokio::task::spawn_blocking(timed)) }
    }
}

#[derive(Clone)]
pub struct Host {
    system: Arc<dyn System>,
    started: Instant,
}

impl Host {
    pub fn new(system: Arc<dyn System>) -> Self {
        Self { system, started: Instant::now() }
    }

    pub fn now(&self) -> Now {
        Now { wall: self.system.wall_clock(), steady: self.started.elapsed().as_millis() as u64 }
    }

    /// The result of work that blocks. It fails only if the process is on its way out.
    pub async fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        result_of(work, |work| self.system.spawn_blocking(work)).await
    }

    /// As [`Host::offload`], for work that writes `bytes` and syncs them.
    pub async fn sync<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        if bytes > SMALL_FRAME_BYTES {
            return self.offload(work).await;
        }
        result_of(work, |work| self.system.clone().spawn_sync(bytes == 0, work)).await
    }
}

async fn result_of<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    spawn: impl FnOnce(Work),
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    spawn(Box::new(move || drop(sender.send(work()))));
    result.await.map_err(|_| io::Error::other("the work was cancelled"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_trusted(micros: &[u64]) -> bool {
        let syncs = micros.iter().cycle().take(100 * micros.len());
        syncs.fold(0, |trust, sync| revise_trust(trust, Duration::from_micros(*sync))) >= TRUSTED
    }

    #[test]
    fn only_a_disk_that_is_quick_nearly_always_syncs_in_place() {
        assert!(is_trusted(&[90, 90, 90, 500]));
        let system = Arc::new(RealSystem { trust_in_disk: TRUSTED.into() });
        system.clone().spawn_sync(true, Box::new(|| ()));
        assert_eq!(system.trust_in_disk.load(Relaxed), TRUSTED, "an empty frame proves nothing");
        assert!(!is_trusted(&[500]) && !is_trusted(&[90, 500]) && !is_trusted(&[5000, 90, 90, 90]));
    }
}
