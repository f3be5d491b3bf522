//! A disk, a clock and a scheduler that follow from one seed.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::broker::embedded::host::{Host, System, Work};
use crate::broker::embedded::journal::SimulatedDisk;
use crate::broker::embedded::{Config, Embedded, StorageError};
use crate::broker::{Browse, Receive};
use crate::message::{Name, Source, Timestamp};

pub const EPOCH: Timestamp = Timestamp(1_800_000_000_000);

struct SimulatedSystem {
    booted: Timestamp,
    started: Instant,
    random: Mutex<fastrand::Rng>,
}

impl System for SimulatedSystem {
    fn wall_clock(&self) -> Timestamp {
        self.booted + self.started.elapsed()
    }

    /// Work takes a random while, so that other tasks get in before it in every order.
    fn spawn_blocking(&self, work: Work) {
        let pause = Duration::from_millis(self.random.lock().u64(..8));
        tokio::spawn(async move {
            tokio::time::sleep(pause).await;
            work();
        });
    }
}

pub struct World {
    pub disk: SimulatedDisk,
    pub random: fastrand::Rng,
    pub config: Config,
    now: Timestamp,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let config = Config { segment_bytes: 0, cache_bytes: 48 << 10, ..Config::default() };
        Self {
            disk: SimulatedDisk::new(seed),
            random: fastrand::Rng::with_seed(!seed),
            config,
            now: EPOCH,
        }
    }

    /// One life of the process: opens the broker and runs `work`. Whatever is still running after
    /// that dies with it.
    pub fn live<T>(
        &mut self,
        work: impl AsyncFnOnce(Arc<Embedded>) -> T,
    ) -> Result<T, StorageError> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap().block_on(async {
            let random = Mutex::new(self.random.fork());
            let system =
                Arc::new(SimulatedSystem { booted: self.now, started: Instant::now(), random });
            let (host, disk) = (Host::new(system.clone()), Arc::new(self.disk.clone()));
            let broker = Embedded::open_on(host, disk, self.config.clone()).await?;
            let work = tokio::time::timeout(Duration::from_secs(3600), work(Arc::new(broker)));
            let result = work.await.expect("the broker hangs");
            self.now = system.wall_clock() + Duration::from_millis(1);
            Ok(result)
        })
    }
}

pub fn queue(name: &str) -> Source {
    Source::Queue(Name::of_queue(name).unwrap())
}

/// A receive with a lease that doesn't wait.
pub fn poll(source: &Source, max_messages: usize) -> Receive {
    let (source, lease) = (source.clone(), Some(Duration::from_secs(60)));
    Receive {
        source,
        selector: None,
        max_messages,
        max_bytes: usize::MAX,
        lease,
        wait: Duration::ZERO,
    }
}

pub fn browse_all(source: &Source) -> Browse {
    Browse {
        source: source.clone(),
        selector: None,
        max_messages: 100_000,
        max_bytes: usize::MAX,
        after: None,
    }
}
