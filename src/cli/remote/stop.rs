//! Stopping in two steps: take on nothing new, and then give up on what is left.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Stop {
    /// By SIGTERM or SIGINT, or by a failure that ends the command.
    pub asked: CancellationToken,
    /// By a further signal, or by the end of the grace period.
    pub forced: CancellationToken,
}

impl Stop {
    pub fn on_signals(grace: Duration) -> io::Result<Self> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let stop = Self::default();
        let Self { asked, forced } = stop.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = terminate.recv() => asked.cancel(),
                _ = interrupt.recv() => asked.cancel(),
                () = asked.cancelled() => {}
            }
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                () = sleep(grace) => {}
            }
            forced.cancel();
        });
        Ok(stop)
    }
}

/// Runs `work` to its end, or for at most `more` once `step` has come.
pub async fn at_most<F: Future>(
    more: Duration,
    step: &CancellationToken,
    work: F,
) -> Option<F::Output> {
    let mut work = std::pin::pin!(work);
    match step.run_until_cancelled(&mut work).await {
        None => timeout(more, work).await.ok(),
        done => done,
    }
}
