//! What the broker takes from its surroundings besides the disk, so that a simulation can supply it.

use std::io;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::state::Now;
use crate::message::Timestamp;

pub type Job = Box<dyn FnOnce() + Send>;

pub trait System: Send + Sync {
    fn wall_clock(&self) -> Timestamp;
    /// Runs `job` where it may block.
    fn spawn_blocking(&self, job: Job);
}

pub struct RealSystem;

impl System for RealSystem {
    fn wall_clock(&self) -> Timestamp {
        Timestamp::now()
    }

    fn spawn_blocking(&self, job: Job) {
        tokio::task::spawn_blocking(job);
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

    /// The result of a job that blocks. It fails only if the process is on its way out.
    pub async fn offload<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let (sender, result) = oneshot::channel();
        self.system.spawn_blocking(Box::new(move || drop(sender.send(job()))));
        result.await.map_err(|_| io::Error::other("the work was cancelled"))
    }
}
