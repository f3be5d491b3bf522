//! An outside broker, over AMQP 1.0 with the JMS mapping.
//!
//! `pool` keeps a main connection and further `lanes` open, and each is a `peer`. Messages leave
//! through `sending` and come in through a `feed`, which holds them unsettled for as long as they
//! are leased. `mapping` translates them, and `dialect` and `management` hold what differs between
//! brokers.

mod browsing;
mod config;
mod describing;
mod dialect;
mod feed;
mod lanes;
mod management;
mod managing;
mod mapping;
mod peer;
mod pool;
mod protocol;
mod recent;
mod seal;
mod sending;
mod service;
mod settling;
mod sweeping;
mod topics;
mod transaction;
mod url;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

pub use config::Config;
pub use url::Url;

use crate::broker::Idempotency;
use crate::error::{Kind, Result};
use crate::message::{Message, Source, Timestamp};
use dialect::Dialect;
use feed::{Feeds, History};
use mapping::Mapping;
use peer::Peer;
use pool::Pool;
use recent::Recent;
use seal::Seal;

/// How many messages' attempts, and how many idempotency keys, are remembered at least.
const REMEMBERED: usize = 100_000;

pub struct Amqp(Arc<Shared>);

struct Shared {
    config: Config,
    pool: Arc<Pool>,
    seal: Seal,
    feeds: Mutex<Feeds>,
    browsers: Mutex<browsing::Browsers>,
    /// By [`Shared::key`].
    histories: Mutex<Recent<u64, History>>,
    /// The commits that are known to be done, by their key.
    commits: Mutex<Recent<u128, (Idempotency, u32, Timestamp)>>,
    /// Of the messages that feeds hold.
    held_bytes: AtomicUsize,
    /// Changes that finish even if whoever asked for them has gone.
    changes: TaskTracker,
}

impl Amqp {
    /// Reads the certificates as [`Self::open`] would, and connects to nothing.
    pub fn check(config: &Config) -> Result<()> {
        protocol::Dialer::new(config.url.clone(), config.ca_file.as_deref()).map(drop)
    }

    /// Returns after one attempt to connect. If that fails, the attempts go on.
    pub async fn open(config: Config) -> Result<Self> {
        let dialer = protocol::Dialer::new(config.url.clone(), config.ca_file.as_deref())?;
        Ok(Self(Arc::new(Shared {
            pool: Pool::start(dialer, config.auto_create).await,
            seal: Seal::new(config.secret)?,
            config,
            feeds: Mutex::default(),
            browsers: Mutex::default(),
            histories: Mutex::new(Recent::new(REMEMBERED)),
            commits: Mutex::new(Recent::new(REMEMBERED)),
            held_bytes: AtomicUsize::new(0),
            changes: TaskTracker::new(),
        })))
    }
}

impl Shared {
    fn mapping(&self, dialect: &'static Dialect) -> Mapping<'_> {
        Mapping { dialect, seal: &self.seal, allow_broker_names: self.config.allow_broker_names }
    }

    /// The main connection, unless the broker keeps something else under the name of `source`.
    async fn peer_for(&self, source: &Source) -> Result<Arc<Peer>> {
        let peer = self.pool.peer().await?;
        self.mapping(peer.dialect).check(source)?;
        Ok(peer)
    }

    /// Tells one message of one source from all others, across its deliveries.
    fn key(&self, source: &Source, message: &Message) -> u64 {
        self.seal.digest((source, message.id, &message.provider_id))
    }

    async fn see_through<T: Send + 'static>(
        &self,
        change: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let done = self.changes.spawn(change).await;
        done.map_err(|error| Kind::OutcomeUnknown.because(error.to_string()))?
    }
}
