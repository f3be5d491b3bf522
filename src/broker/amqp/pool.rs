//! The connections to the broker, and how they come back.
//!
//! One connection carries receives, transactions and inboxes, which a broker ties to the
//! connection that began them. Where the dialect gains from it, plain sends and the receives of a
//! busy queue spread over more.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::{join_all, join3};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::dialect::{Dialect, Product};
use super::lanes::Lanes;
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

pub struct Pool {
    dialer: Dialer,
    auto_create: bool,
    status: watch::Sender<Status>,
    prompt: Notify,
    /// The plain sends on the main connection.
    main_sends: TaskTracker,
    send_lanes: Lanes,
    /// Apart from those, so that acknowledgements don't wait behind sends.
    feed_lanes: Lanes,
    dialect: parking_lot::Mutex<Option<&'static Dialect>>,
    closed: CancellationToken,
    losses: AtomicU64,
}

impl Pool {
    pub async fn start(dialer: Dialer, auto_create: bool) -> Arc<Self> {
        let status = watch::Sender::new(Status::Retrying(unavailable("not connected yet")));
        let mut first_attempt = status.subscribe();
        let (prompt, main_sends, send_lanes, feed_lanes, dialect, closed, losses) =
            Default::default();
        let pool = Arc::new(Self {
            dialer,
            auto_create,
            status,
            prompt,
            main_sends,
            send_lanes,
            feed_lanes,
            dialect,
            closed,
            losses,
        });
        let this = pool.clone();
        tokio::spawn(async move {
            let [for_sends, for_feeds] = this.lanes().map(|lanes| lanes.grow(|| this.dial(None)));
            this.closed
                .run_until_cancelled(join3(this.stay_connected(), for_sends, for_feeds))
                .await
        });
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
            return Err(Error::stopping());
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
        let main = matches!(*self.status.borrow(), Status::Up(_));
        let open = usize::from(main) + self.send_lanes.count() + self.feed_lanes.count();
        let sends = self.main_sends.len() + self.send_lanes.users();
        let losses = Reading::Counter(self.losses.load(Ordering::Relaxed));
        vec![
            Metric::gauge("amqp_connections", "The pool's open connections.", open as u64),
            Metric::gauge("amqp_sends_in_flight", "Sends that await the broker.", sends as u64),
            Metric::single("amqp_connections_lost", "Losses of the main connection.", losses),
        ]
    }

    /// Sends on a further connection, if it would have to wait its turn on the main one.
    ///
    /// On ActiveMQ, transactions would double the rate. But if that broker has cached a queue's
    /// transacted and plain messages side by side, it may take some for duplicates and remove them
    /// from its disk.
    pub async fn send(&self, main: &Peer, parcel: &Parcel) -> Result<()> {
        let would_wait = main.dialect.syncs_in_turn && !self.main_sends.is_empty();
        // Only the main connection knows our inboxes, and a broker stores nothing for them.
        if would_wait
            && !parcel.is_for_inbox
            && let Some((peer, _user)) = self.send_lanes.take()
        {
            return peer.send(parcel).await;
        }
        let _user = self.main_sends.token();
        main.send(parcel).await
    }

    pub fn for_side_feed(&self) -> Option<(Arc<Peer>, TaskTrackerToken)> {
        self.feed_lanes.take()
    }

    fn lanes(&self) -> [&Lanes; 2] {
        [&self.send_lanes, &self.feed_lanes]
    }

    async fn close_idle(&self, main: &Peer) {
        main.close_idle_senders(IDLE);
        close_all(self.lanes().map(|lanes| lanes.remove_idle(IDLE)).concat()).await;
    }

    pub async fn close(&self) {
        let mut peers = Vec::from_iter(self.current());
        self.closed.cancel();
        peers.extend(self.lanes().map(Lanes::remove_all).concat());
        close_all(peers).await;
    }
}

async fn close_all(peers: Vec<Arc<Peer>>) {
    join_all(peers.iter().map(|peer| peer.connection.close())).await;
}
