//! What a connection's socket, requests and responses tell each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::time::Instant;

use crate::broker::Claim;

/// An idle connection is kept this many times as long as a stalled one. By default that outlasts
/// the pools of common clients and proxies, which would otherwise reuse one just as it closes.
const IDLE_FACTOR: u32 = 4;

pub struct Link {
    patience: Duration,
    wary: AtomicBool,
    state: Mutex<State>,
}

struct State {
    exchanges: usize,
    /// While there is no exchange: since when, or since when a head has been arriving.
    quiet_since: Instant,
    awaiting_head: bool,
    /// On HTTP/2, bytes between requests need not be the start of one.
    multiplexed: bool,
    parcels: Vec<Parcel>,
    last_parcel: u64,
}

/// Response bytes that have not reached the socket yet.
struct Parcel {
    id: u64,
    moved: Instant,
    /// hyper has all of the bytes, so the next flush completes them.
    taken: bool,
    handover: Handover,
}

/// Claims that wait for bytes to be sent. Dropping this hands their messages back.
#[derive(Default)]
pub struct Handover {
    claims: Vec<Claim>,
    leased: bool,
}

impl Handover {
    pub fn is_empty(&self) -> bool {
        self.claims.is_empty()
    }

    pub fn complete(self) {
        self.claims.into_iter().for_each(if self.leased { Claim::keep } else { Claim::consume });
    }
}

impl Link {
    pub fn new(patience: Duration) -> Self {
        let state = State {
            exchanges: 0,
            quiet_since: Instant::now(),
            awaiting_head: true,
            multiplexed: false,
            parcels: Vec::new(),
            last_parcel: 0,
        };
        Self { patience, wary: AtomicBool::new(false), state: Mutex::new(state) }
    }

    /// When to look at the connection again, or `None` if it has stalled. A deadline that arises
    /// later lies a whole `patience` ahead, so nothing needs to wake the timer.
    pub fn next_check(&self, now: Instant) -> Option<Instant> {
        let state = self.state.lock();
        let deadline = match state.parcels.iter().map(|parcel| parcel.moved).min() {
            Some(moved) => moved + self.patience,
            None if state.exchanges > 0 => now + self.patience,
            None if state.awaiting_head => state.quiet_since + self.patience,
            None => state.quiet_since + self.patience * IDLE_FACTOR,
        };
        (deadline > now).then(|| deadline.min(now + self.patience))
    }

    /// Whether a client that has stopped sending must be taken to have gone.
    pub fn is_wary(&self) -> bool {
        self.wary.load(Ordering::Relaxed)
    }

    pub fn bytes_arrived(&self) {
        let mut state = self.state.lock();
        if state.exchanges == 0 && !state.awaiting_head && !state.multiplexed {
            state.awaiting_head = true;
            state.quiet_since = Instant::now();
        }
    }

    /// Starts to follow a parcel, and returns its id.
    pub fn dispatch(&self, handover: Handover) -> u64 {
        let mut state = self.state.lock();
        state.last_parcel += 1;
        let id = state.last_parcel;
        state.parcels.push(Parcel { id, moved: Instant::now(), taken: false, handover });
        id
    }

    /// hyper has taken some of a parcel's bytes, or the last of them.
    pub fn moved(&self, id: u64, taken: bool) {
        if let Some(parcel) = self.state.lock().parcels.iter_mut().find(|parcel| parcel.id == id) {
            parcel.moved = Instant::now();
            parcel.taken = taken;
        }
    }

    pub fn abandon(&self, id: u64) {
        self.remove(|parcel| parcel.id == id);
    }

    /// All that hyper has taken is in the socket.
    pub fn flushed(&self) {
        for parcel in self.remove(|parcel| parcel.taken) {
            parcel.handover.complete();
        }
    }

    pub fn closed(&self) {
        self.remove(|_| true);
    }

    /// The parcels leave the lock before their claims call the broker.
    fn remove(&self, which: impl Fn(&Parcel) -> bool) -> SmallVec<[Parcel; 1]> {
        self.state.lock().parcels.extract_if(.., |parcel| which(parcel)).collect()
    }
}

/// One request, from its head until its response has been passed to hyper.
pub struct Exchange {
    pub(super) link: Arc<Link>,
    /// Whether it is a stream of an HTTP/2 connection.
    pub multiplexed: bool,
    /// The number of the route that took it, for the observer.
    pub route: AtomicUsize,
    handover: Mutex<Handover>,
}

impl Exchange {
    pub(super) fn begin(link: &Arc<Link>, multiplexed: bool) -> Arc<Self> {
        let mut state = link.state.lock();
        state.exchanges += 1;
        state.multiplexed = multiplexed;
        let (route, handover) = Default::default();
        Arc::new(Self { link: link.clone(), multiplexed, route, handover })
    }

    /// From now on, a client that closes its side of the connection cancels its requests. Other
    /// clients may do that and still read their answers, but a receive can't take the risk.
    pub fn cancel_on_hangup(&self) {
        // HTTP/2 reads all the time, and so notices by itself.
        self.link.wary.store(!self.multiplexed, Ordering::Relaxed);
    }

    /// Settles `claims` once the next piece of the response's body has been sent. That is the
    /// whole of an ordinary response, or one event of a stream.
    pub fn hand_over(&self, claims: Vec<Claim>, leased: bool) {
        *self.handover.lock() = Handover { claims, leased };
    }

    pub fn take_handover(&self) -> Handover {
        std::mem::take(&mut self.handover.lock())
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let mut state = self.link.state.lock();
        state.exchanges -= 1;
        state.awaiting_head = false;
        state.quiet_since = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(30);

    /// How long the link's timer would leave the connection open, up to an hour.
    fn seconds_left(link: &Link) -> Option<u64> {
        let start = Instant::now();
        let checks = std::iter::successors(Some(start), |&now| link.next_check(now));
        checks.take(121).last().map(|end| (end - start).as_secs()).filter(|&left| left < 3600)
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_client_that_keeps_us_waiting_is_cut_off() {
        let link = Arc::new(Link::new(PATIENCE));
        assert_eq!(seconds_left(&link), Some(30), "before the first head");
        let exchange = Exchange::begin(&link, false);
        assert_eq!(seconds_left(&link), None, "in a long poll");
        let parcel = link.dispatch(Handover::default());
        drop(exchange);
        assert_eq!(seconds_left(&link), Some(30), "with a response unread");
        link.moved(parcel, true);
        link.flushed();
        assert_eq!(seconds_left(&link), Some(120), "idle");
        link.bytes_arrived();
        tokio::time::advance(Duration::from_secs(10)).await;
        link.bytes_arrived();
        assert_eq!(seconds_left(&link), Some(20), "in a head that trickles in");
    }
}
