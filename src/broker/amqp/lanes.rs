//! Further connections to the broker, for one kind of work.
//!
//! They are opened in the background, so that no request ever waits for one.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::peer::Peer;
use crate::error::Result;

const LANES: usize = 15;
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Lanes {
    lanes: Mutex<Vec<Lane>>,
    wanted: Notify,
}

struct Lane {
    peer: Arc<Peer>,
    users: TaskTracker,
}

impl Lanes {
    /// The first of those that have the fewest users. Until all are open, none is shared.
    pub fn take(&self) -> Option<(Arc<Peer>, TaskTrackerToken)> {
        let lanes = self.open();
        let lane = lanes.iter().min_by_key(|lane| lane.users.len());
        let lane = lane.filter(|lane| lane.users.is_empty() || lanes.len() == LANES);
        if lane.is_none() {
            self.wanted.notify_one();
        }
        lane.map(|lane| (lane.peer.clone(), lane.users.token()))
    }

    /// Opens another whenever [`Self::take`] has found none. Never returns.
    pub async fn grow<F: Future<Output = Result<Arc<Peer>>>>(&self, dial: impl Fn() -> F) {
        loop {
            self.wanted.notified().await;
            if self.count() == LANES {
                continue;
            }
            match dial().await {
                Ok(peer) => self.open().push(Lane { peer, users: TaskTracker::new() }),
                Err(error) => {
                    tracing::warn!("no further connection could be opened: {error}");
                    tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
                }
            }
        }
    }

    fn open(&self) -> MutexGuard<'_, Vec<Lane>> {
        let mut lanes = self.lanes.lock();
        let lost = lanes.extract_if(.., |lane| !lane.peer.connection.is_open()).count();
        if lost > 0 {
            tracing::warn!("{lost} further connections to the broker have been lost");
        }
        lanes
    }

    pub fn count(&self) -> usize {
        self.open().len()
    }

    pub fn users(&self) -> usize {
        self.open().iter().map(|lane| lane.users.len()).sum()
    }

    /// Gives up those that nobody uses, and that have sent nothing for `idle`.
    pub fn remove_idle(&self, idle: Duration) -> Vec<Arc<Peer>> {
        let is_idle =
            |lane: &mut Lane| !lane.peer.close_idle_senders(idle) && lane.users.is_empty();
        self.open().extract_if(.., is_idle).map(|lane| lane.peer).collect()
    }

    pub fn remove_all(&self) -> Vec<Arc<Peer>> {
        self.open().drain(..).map(|lane| lane.peer).collect()
    }
}
