//! The task that owns a window's feed, wakes its readers and ages it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::yield_now;
use tokio::time::{Instant, interval_at, sleep};

use super::shelf::Shelf;
use super::window::Window;
use crate::broker::{Guard, Sink};
use crate::error::Result;

const AGEING_PERIOD: Duration = Duration::from_secs(30);
/// Waking a reader costs a system call, however little there is to write. So after waking a crowd,
/// the keeper lets messages gather for a time that is short beside that cost.
const PAUSE_PER_READER: Duration = Duration::from_micros(2);
const CROWD: usize = 100;

/// Returns once the window is closed. `listening` asks the broker to feed the window's [`sink`].
pub async fn keep(
    shelf: Arc<Mutex<Shelf>>,
    window: Arc<Window>,
    listening: impl Future<Output = Result<Guard>>,
) {
    let feed = listening.await;
    let _ = window.fed.set(feed.as_ref().map(drop).map_err(Clone::clone));
    if feed.is_ok() {
        window.ending.run_until_cancelled(tend(&shelf, &window)).await;
    }
    shelf.lock().close(&window);
}

async fn tend(shelf: &Mutex<Shelf>, window: &Arc<Window>) {
    let mut ageing = interval_at(Instant::now() + AGEING_PERIOD, AGEING_PERIOD);
    loop {
        tokio::select! {
            _ = ageing.tick() => age(shelf, window).await,
            () = window.arrival.notified() => wake_readers(window).await,
        }
    }
}

async fn age(shelf: &Mutex<Shelf>, window: &Arc<Window>) {
    while !shelf.lock().age(window) {
        yield_now().await;
    }
}

async fn wake_readers(window: &Window) {
    window.wake_readers.notify_waiters();
    let readers = window.readers.load(Relaxed);
    if readers >= CROWD {
        // The pause starts when those just woken have had their turn.
        yield_now().await;
        sleep(PAUSE_PER_READER.saturating_mul(readers.try_into().unwrap_or(u32::MAX))).await;
    }
}

pub fn sink(shelf: Arc<Mutex<Shelf>>, window: Arc<Window>) -> Sink {
    // A broker that loses the feed drops the sink, and so ends the window.
    let end_on_drop = window.ending.clone().drop_guard();
    Arc::new(move |message| {
        let _ = &end_on_drop;
        shelf.lock().push(&window, message.clone());
        window.arrival.notify_one();
    })
}
