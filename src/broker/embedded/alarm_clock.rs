//! Wakes the state machine when something is due, and at no other time.

use std::sync::Arc;
use std::time::Duration;

use super::engine::Engine;
use super::job::STEP;
use super::reclaim::keep_pace;
use crate::error::Result;

/// A sleep follows the steady clock. This bounds how late it is if the wall clock is set forward.
const MAX_WALL_SLEEP_MS: u64 = 60_000;

/// Runs until the broker stops.
pub async fn run(engine: Arc<Engine>) -> Result<()> {
    loop {
        // This frees space and writes nothing, so on a full disk it goes first and does not wait.
        while engine.store.is_full() && engine.run(|shared| Ok(shared.state.clear_remains(STEP)))? {
            tokio::task::yield_now().await;
        }
        keep_pace(&engine).await?;
        let due = engine.run(|shared| {
            shared.state.catch_up();
            shared.armed = shared.state.deadlines();
            Ok(shared.armed)
        })?;
        let now = engine.host.now();
        let wall = (due.wall < u64::MAX)
            .then(|| due.wall.saturating_sub(now.wall.0).min(MAX_WALL_SLEEP_MS));
        let steady = (due.steady < u64::MAX).then(|| due.steady.saturating_sub(now.steady));
        let woken = engine.wake_alarms.notified();
        match wall.into_iter().chain(steady).min() {
            None => woken.await,
            Some(0) => tokio::task::yield_now().await,
            Some(millis) => drop(tokio::time::timeout(Duration::from_millis(millis), woken).await),
        }
    }
}
