//! A long job, done in steps so short that other queues hardly notice it.

use super::engine::Engine;
use super::shared::Shared;
use crate::error::Result;

/// How many messages one step may deal with. That takes about as long as one quick sync.
pub const STEP: usize = 128;
/// How far a job may run ahead of the disk. On a slow one, this is what it gets done in each sync.
const MAX_UNSYNCED_BYTES: usize = 512 << 10;

pub struct Job<'a> {
    pub engine: &'a Engine,
    unsynced_bytes: usize,
}

impl<'a> Job<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, unsynced_bytes: 0 }
    }

    /// As [`Engine::run`], and then lets every request that has arrived go first.
    pub async fn step<T>(&mut self, commands: impl FnOnce(&mut Shared) -> Result<T>) -> Result<T> {
        let result = self.engine.run(|shared| {
            let before = shared.state.open_batch().size_bound;
            let result = commands(shared);
            self.unsynced_bytes += shared.state.open_batch().size_bound - before;
            result
        });
        if self.unsynced_bytes < MAX_UNSYNCED_BYTES.min(self.engine.store.job_allowance()) {
            tokio::task::yield_now().await;
        } else {
            self.sync().await?;
        }
        result
    }

    /// Waits until all of its steps so far are durable.
    pub async fn sync(&mut self) -> Result<()> {
        self.unsynced_bytes = 0;
        self.engine.run_durably(|_| Ok(())).await
    }
}
