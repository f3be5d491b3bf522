//! Keeps long computations off the threads that serve connections.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Error, Result};

/// Work on more bytes than this would hold up the thread's other connections.
const HEAVY_BYTES: usize = 256 << 10;

/// Does `work` here, unless it has so many `bytes` to go through that others would have to wait.
pub async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes > HEAVY_BYTES { on_another_thread(work).await } else { work() }
}

pub async fn on_another_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    // More threads than cores would get no more done, and each would hold its work's memory.
    static TURNS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(available_parallelism().map_or(1, usize::from)));
    // A task of its own, since a stream whose reader has stalled is not polled, and would sit on
    // the turn that it was given.
    let working = tokio::spawn(async {
        let turn = TURNS.acquire().await;
        spawn_blocking(move || {
            let _turn = turn;
            work()
        })
        .await
    });
    AbortOnDropHandle::new(working).await.flatten().map_err(|_| Error::stopping())?
}
