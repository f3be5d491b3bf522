//! The connections to the broker, and how they come back.
//!
//! One connection carries receives, transactions and inboxes, which a broker ties to the
//! connection that began them. Where the dialect gains from it, plain sends spread over more.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::dialect::{Dialect, Product};
use super::peer::{Parcel, Peer};
use super::protocol::{Dialer, unavailable};
use crate::error::{Error, Kind, Result};
use crate::metrics::{Metric, Reading};

/// The pauses between the five attempts that need no request to prompt them.
const PAUSES: [u64; 4] = [100, 200, 400, 800];
/// How long a request waits for the attempt that it prompted.
const PROMPTED_WAIT: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(60);

#[derive(Clone)]
enum Status {
    Up(Arc<Peer>),
    /// Attempts are being made, and requests fail at once.
    Retrying(Error),
    /// The next request prompts an attempt.
    Down(Error),
}

/// A further connection, opened once those before it are busy.
#[derive(Default)]
struct Lane {
    peer: Mutex<Option<Arc<Peer>>>,
    sends: AtomicUsize,
}

pub struct Pool {
    dialer: Dialer,
    auto_create: bool,
    status: watch::Sender<Status>,
    prompt: Notify,
    /// The first stands for the main connection.
    lanes: OnceLock<Vec<Lane>>,
    dialect: parking_lot::Mutex<Option<&'static Dialect>>,
    closed: CancellationToken,
    losses: AtomicU64,
}

impl Pool {
    pub async fn start(dialer: Dialer, auto_create: bool) -> Arc<Self> {
        let status = watch::Sender::new(Status::Retrying(unavailable("not connected yet")));
        let mut first_attempt = status.subscribe();
        let (prompt, lanes, dialect, closed, losses) = Default::default();
        let pool =
            Arc::new(Self { dialer, auto_create, status, prompt, lanes, dialect, closed, losses });
        let this = pool.clone();
        tokio::spawn(async move { this.closed.run_until_cancelled(this.stay_connected()).await });
        let _ = timeout(5 * PROMPTED_WAIT, first_attempt.changed()).await;
        pool
    }

    async fn stay_connected(&self) {
        loop {
            let peer = self.reconnect().await;
            tracing::info!("connected to the broker ({})", peer.dialect.name);
            if !self.auto_create && peer.dialect.product != Product::RabbitMq {
                tracing::warn!("auto-create = false does nothing here; set it in the broker");
            }
            *self.dialect.lock() = Some(peer.dialect);
            self.lanes
                .get_or_init(|| (0..peer.dialect.connections).map(|_| Lane::default()).collect());
            self.status.send_replace(Status::Up(peer.clone()));
            let error = loop {
                match timeout(IDLE / 2, peer.connection.ended()).await {
                    Ok(error) => break error,
                    Err(_) => self.close_idle(&peer).await,
                }
            };
            tracing::warn!("{error}");
            self.losses.fetch_add(1, Ordering::Relaxed);
            self.status.send_replace(Status::Retrying(error));
            // A broker that hangs up as soon as it has opened is not hammered.
            sleep(Duration::from_millis(PAUSES[0])).await;
        }
    }

    async fn reconnect(&self) -> Arc<Peer> {
        let (mut pauses, mut logged) = (PAUSES.into_iter(), None);
        loop {
            let error = match self.dial(None).await {
                Ok(peer) => return peer,
                Err(error) => error,
            };
            if logged.replace(error.clone()).as_ref() != Some(&error) {
                tracing::warn!("{error}");
            }
            if let Some(millis) = pauses.next() {
                self.status.send_replace(Status::Retrying(error));
                sleep(Duration::from_millis(millis)).await;
            } else {
                // Those who asked during this attempt have shared it, and prompt no other.
                let prompted = self.prompt.notified();
                self.status.send_replace(Status::Down(error));
                prompted.await;
            }
        }
    }

    /// A connection apart from the pool, which its caller closes.
    pub async fn dial(&self, client_id: Option<String>) -> Result<Arc<Peer>> {
        let id = client_id
            .unwrap_or_else(|| format!("jmsgate-{:x}", uuid::Uuid::now_v7().as_u64_pair().1));
        let connection = self.dialer.dial(&id).await?;
        let Some(dialect) = Dialect::of(&connection.product) else {
            connection.close().await;
            return Err(Kind::BrokerUnavailable.because(format!(
                "the broker calls itself {:?}; use Artemis, ActiveMQ Classic or RabbitMQ",
                connection.product
            )));
        };
        if dialect.delays_writes {
            connection.prod();
        }
        Ok(Arc::new(Peer::new(connection, dialect, self.auto_create)))
    }

    /// The main connection, if it is open now. Asking prompts an attempt, so a gateway that gets
    /// nothing but health checks recovers too.
    pub fn current(&self) -> Result<Arc<Peer>> {
        if self.closed.is_cancelled() {
            return Err(Kind::ShuttingDown.because("the gateway is stopping; try again shortly"));
        }
        match &*self.status.borrow() {
            Status::Up(peer) => Ok(peer.clone()),
            Status::Retrying(error) | Status::Down(error) => {
                self.prompt.notify_waiters();
                Err(error.clone())
            }
        }
    }

    pub async fn peer(&self) -> Result<Arc<Peer>> {
        if matches!(*self.status.borrow(), Status::Down(_)) {
            let mut attempt = self.status.subscribe();
            self.prompt.notify_waiters();
            let _ = timeout(PROMPTED_WAIT, attempt.changed()).await;
            if let Status::Down(error) = &*self.status.borrow() {
                return Err(error.clone());
            }
        }
        self.current()
    }

    /// That of the last broker that answered.
    pub fn dialect(&self) -> Option<&'static Dialect> {
        *self.dialect.lock()
    }

    pub fn metrics(&self) -> Vec<Metric> {
        let is_open = |lane: &&Lane| {
            lane.peer.try_lock().is_ok_and(|peer| peer.iter().any(|peer| peer.connection.is_open()))
        };
        let main = matches!(*self.status.borrow(), Status::Up(_));
        let open = u64::from(main) + self.lanes().iter().filter(is_open).count() as u64;
        let sends = self.lanes().iter().map(|lane| lane.sends.load(Ordering::Relaxed) as u64);
        let losses = Reading::Counter(self.losses.load(Ordering::Relaxed));
        vec![
            Metric::gauge("amqp_connections", "The pool's open connections.", open),
            Metric::gauge("amqp_sends_in_flight", "Sends that await the broker.", sends.sum()),
            Metric::single("amqp_connections_lost", "Losses of the main connection.", losses),
        ]
    }

    fn lanes(&self) -> &[Lane] {
        self.lanes.get().map_or(&[], Vec::as_slice)
    }

    /// Sends on the connection that has the least to do.
    pub async fn send(&self, main: &Peer, parcel: &Parcel) -> Result<()> {
        struct Busy<'a>(&'a Lane);
        impl Drop for Busy<'_> {
            fn drop(&mut self) {
                self.0.sends.fetch_sub(1, Ordering::Relaxed);
            }
        }
        let load = |(_, lane): &(_, &Lane)| lane.sends.load(Ordering::Relaxed);
        // Only the main connection knows our inboxes, and a broker stores nothing for them.
        let lanes = self.lanes().iter().take(if parcel.is_for_inbox { 1 } else { usize::MAX });
        let Some((place, lane)) = lanes.enumerate().min_by_key(load) else {
            return main.send(parcel).await;
        };
        lane.sends.fetch_add(1, Ordering::Relaxed);
        let _busy = Busy(lane);
        self.further(place).await.as_deref().unwrap_or(main).send(parcel).await
    }

    /// A lane's connection. None for the first lane, or if the broker accepts no more.
    async fn further(&self, lane: usize) -> Option<Arc<Peer>> {
        let mut peer = self.lanes().get(lane).filter(|_| lane > 0)?.peer.lock().await;
        if peer.as_ref().is_none_or(|peer| !peer.connection.is_open()) {
            *peer = self.dial(None).await.ok();
        }
        peer.clone()
    }

    async fn close_idle(&self, main: &Peer) {
        main.close_idle_senders(IDLE);
        for lane in self.lanes() {
            // A send that uses the connection holds it too.
            let is_idle = |peer: &mut Arc<Peer>| {
                !peer.close_idle_senders(IDLE) && Arc::strong_count(peer) == 1
            };
            let idle = lane.peer.try_lock().ok().and_then(|mut peer| peer.take_if(is_idle));
            if let Some(peer) = idle {
                peer.connection.close().await;
            }
        }
    }

    pub async fn close(&self) {
        let mut peers = Vec::from_iter(self.current());
        self.closed.cancel();
        for lane in self.lanes() {
            peers.extend(lane.peer.lock().await.take());
        }
        futures_util::future::join_all(peers.iter().map(|peer| peer.connection.close())).await;
    }
}
