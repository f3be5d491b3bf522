//! The embedded broker: a state machine ([`state`]) that a journal ([`journal`]) makes durable.
//!
//! Requests run the state machine inline, through the [`engine`]. Three tasks do the rest: the
//! [`pump`] writes, the [`alarm_clock`] keeps time, and [`reclaim`] gives space back.

mod alarm_clock;
mod config;
mod engine;
mod host;
mod job;
mod journal;
mod loader;
pub mod maintenance;
mod pump;
mod receipt;
mod receiving;
mod reclaim;
mod record;
mod scans;
mod service;
mod shared;
mod startup;
mod state;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use config::Config;
pub use journal::{Loss, StorageError};

use crate::error::{Kind, Result};
use engine::Engine;
use host::{Host, RealSystem};
use journal::{Directory, Disk};

#[derive(Debug, thiserror::Error)]
#[error("can't open the data directory {}: {cause}{}", path.display(), self.remedy())]
pub struct OpenError {
    pub path: PathBuf,
    pub cause: StorageError,
}

impl OpenError {
    fn remedy(&self) -> &'static str {
        let damaged = matches!(self.cause, StorageError::Damaged { .. });
        if damaged { "; restore a backup, or save what is intact with jmsgate repair" } else { "" }
    }
}

/// Dropping it without [`close`](crate::broker::Broker::close) is the same as a crash.
pub struct Embedded {
    engine: Arc<Engine>,
    tasks: Mutex<Option<Tasks>>,
}

struct Tasks {
    stop_reclaimer: CancellationToken,
    stop_pump: CancellationToken,
    reclaimer: AbortOnDropHandle<()>,
    pump: AbortOnDropHandle<Result<()>>,
    _alarm_clock: AbortOnDropHandle<Result<()>>,
}

impl Embedded {
    /// Opens the data directory, which is created if it is new, and replays its journal.
    pub async fn open(config: Config) -> Result<Self, OpenError> {
        let path = config.data.clone();
        let opened = async {
            let disk = Arc::new(Directory::open(&path, config.direct_io)?);
            Self::open_on(Host::new(Arc::new(RealSystem::default())), disk, config).await
        };
        opened.await.map_err(|cause| OpenError { path, cause })
    }

    async fn open_on(
        host: Host,
        disk: Arc<dyn Disk>,
        config: Config,
    ) -> Result<Self, StorageError> {
        let (engine, writer) =
            host.clone().offload(move || startup::recover(host, disk, config)).await??;
        let (stop_reclaimer, stop_pump) = (CancellationToken::new(), CancellationToken::new());
        let tasks = Tasks {
            reclaimer: spawn(reclaim::run(engine.clone(), stop_reclaimer.clone())),
            pump: spawn(pump::run(engine.clone(), writer, stop_pump.clone())),
            _alarm_clock: spawn(alarm_clock::run(engine.clone())),
            stop_reclaimer,
            stop_pump,
        };
        Ok(Self { engine, tasks: Mutex::new(Some(tasks)) })
    }

    async fn stop(&self) -> Result<()> {
        let Some(tasks) = self.tasks.lock().take() else { return Ok(()) };
        let crashed =
            |error: tokio::task::JoinError| Kind::BrokerUnavailable.because(error.to_string());
        tasks.stop_reclaimer.cancel();
        tasks.reclaimer.await.map_err(crashed)?;
        tasks.stop_pump.cancel();
        self.engine.wake_pump.notify_one();
        tasks.pump.await.map_err(crashed)??;
        self.engine.store.unlock();
        Ok(())
    }
}

fn spawn<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
) -> AbortOnDropHandle<T> {
    AbortOnDropHandle::new(tokio::spawn(task))
}
