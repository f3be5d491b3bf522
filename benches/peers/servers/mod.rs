//! The servers under test: how each is started, and the requests that it understands.

pub mod ceiling;
pub mod gateway;
pub mod nchan;
pub mod provider;
pub mod queued;
mod setup;
mod webdis;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail};
use tempfile::TempDir;

pub use self::setup::{Kind, Setup};
use crate::Bench;
use crate::load::http::{Connection, Request};
use crate::process::Process;

/// A server that is ready for load. Dropping it ends its processes, then removes its data.
pub struct Server {
    pub kind: Kind,
    pub port: u16,
    pub process: Process,
    /// From starting the process to its first answer.
    pub time_to_ready: Duration,
    _redis: Option<Process>,
    directory: TempDir,
}

impl Server {
    pub async fn start(bench: &Bench, setup: Setup) -> Result<Self> {
        let directory = tempfile::tempdir_in(&bench.scratch)?;
        let home = directory.path();
        let kind = setup.kind();
        // What the last server left unwritten must not be written in this one's time.
        rustix::fs::sync();
        let redis = match kind {
            Kind::Webdis => Some(webdis::start_redis(home).await?),
            _ => None,
        };
        let start = Instant::now();
        let (process, port) = match setup {
            Setup::Gateway => gateway::start(&bench.jmsgate, home).await?,
            Setup::Webdis { threads, pool } => webdis::start(home, threads, pool).await?,
            Setup::Queued { threads, delay_micros } => {
                queued::start(home, threads, delay_micros).await?
            }
            Setup::Nchan { workers } => nchan::start(home, workers).await?,
            Setup::Ceiling { threads } => ceiling::start(home, threads).await?,
        };
        Ok(Self { kind, port, process, time_to_ready: start.elapsed(), _redis: redis, directory })
    }

    pub async fn gateway(bench: &Bench) -> Result<Self> {
        Self::start(bench, Setup::Gateway).await
    }

    /// Kills the gateway with SIGKILL, and starts it again on the same data.
    pub async fn crash_and_restart(&mut self, bench: &Bench) -> Result<()> {
        self.process.end();
        let start = Instant::now();
        (self.process, self.port) = gateway::start(&bench.jmsgate, self.directory()).await?;
        self.time_to_ready = start.elapsed();
        Ok(())
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub async fn connect(&self) -> Result<Connection> {
        Connection::open(self.port).await
    }

    pub async fn connect_many(&self, count: usize) -> Result<Vec<Connection>> {
        let mut connections = Vec::with_capacity(count);
        for _ in 0..count {
            connections.push(self.connect().await?);
        }
        Ok(connections)
    }

    /// A request that durably sends `body`, `count` times over.
    pub fn send(&self, body: &str, count: usize) -> Result<Request> {
        match (self.kind, count) {
            (Kind::Gateway, _) => Ok(gateway::send(body, count)),
            (Kind::Queued, _) => queued::send(body, count),
            (Kind::Webdis, 1) => Ok(webdis::send(body)),
            _ => bail!("it cannot store {count} messages a request"),
        }
    }

    /// How many messages the server says that it holds.
    pub async fn stored(&self) -> Result<usize> {
        let connection = &mut self.connect().await?;
        match self.kind {
            Kind::Gateway => gateway::statistic(connection, &["ready", "leased"]).await,
            Kind::Queued => queued::stored(connection).await,
            Kind::Webdis => webdis::stored(self.directory()),
            _ => bail!("it has no queue"),
        }
    }

    pub async fn expect_stored(&self, expected: usize) -> Result<()> {
        match self.stored().await? {
            stored if stored == expected => Ok(()),
            stored => bail!("the queue holds {stored} messages, and should hold {expected}"),
        }
    }

    /// Adds the server's last words to an error, as its log is about to be removed.
    pub fn with_log(&self, error: Error) -> Error {
        match self.process.log().lines().last() {
            Some(line) => anyhow!("{error:#} (its log ends: {line})"),
            None => error,
        }
    }
}

/// A port from the system, for peers that would not say which one they got.
fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// Waits until `request` gets a 2xx answer.
async fn once_answering(
    mut process: Process,
    port: u16,
    request: Request,
) -> Result<(Process, u16)> {
    let answers =
        async |_: &Process| Connection::open(port).await.ok()?.call(&request).await.ok().map(drop);
    process.wait_for(answers).await?;
    Ok((process, port))
}
