//! Accepts connections, and stops in good order.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::budget::Budget;
use super::connection::Connector;
use super::guard::Guard;
use super::observer::Observer;
use super::{App, Config, body, routes};
use crate::error::Kind;
use crate::gateway::Gateway;

const BACKLOG: u32 = 4096;
const TURN_AWAY_TIME: Duration = Duration::from_secs(2);
/// An accept error, such as running out of files, would come again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// For the requests in flight at a stop. Container runtimes kill a process after 10 seconds.
const GRACE: Duration = Duration::from_secs(5);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop` resolves, and returns its output once every connection has ended.
pub async fn serve<T>(
    listener: TcpListener,
    gateway: Arc<Gateway>,
    config: Config,
    stop: impl Future<Output = T>,
) -> T {
    let Config {
        access,
        cluster,
        certificate,
        limits,
        max_connections,
        request_timeout,
        bodies_bytes,
        ..
    } = config;
    let bodies = body::Reader::new(bodies_bytes, request_timeout);
    let app = Arc::new(App {
        gateway,
        limits,
        bodies,
        copies: Budget::new(bodies_bytes, "answers are waiting to be read"),
        cluster,
        observer: Arc::new(Observer::new(routes::names())),
        metrics_destinations: config.metrics_destinations,
        activemq_api: config.activemq_api,
    });
    let crowded = Kind::LimitReached.because(format!(
        "{max_connections} connections are open; close some, or raise limits.connections and the \
         limit on open files"
    ));
    let refusing = Arc::new(Guard::new(access.clone(), routes::refusing(crowded)));
    let serving = Arc::new(Guard::new(access, routes::router(&app)));
    let stopping = CancellationToken::new();
    let connector =
        Connector::new(certificate, request_timeout, app.observer.clone(), stopping.clone());

    let (mut served, mut turned_away) = (JoinSet::new(), JoinSet::new());
    // A few connections past the limit are accepted, only to be told about it.
    let max_turned_away = (max_connections / 4).clamp(8, 256);
    let mut failing = false;
    let mut stop = pin!(stop);
    let output = loop {
        let accepted = tokio::select! {
            biased;
            output = &mut stop => break output,
            Some(_) = served.join_next() => continue,
            Some(_) = turned_away.join_next() => continue,
            accepted = listener.accept(), if turned_away.len() < max_turned_away => accepted,
        };
        let was_failing = std::mem::replace(&mut failing, accepted.is_err());
        match accepted {
            Ok((stream, _)) if served.len() < max_connections => {
                served.spawn(connector.serve(stream, serving.clone()));
            }
            Ok((stream, _)) => {
                turned_away
                    .spawn(timeout(TURN_AWAY_TIME, connector.serve(stream, refusing.clone())));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !was_failing {
                    tracing::warn!("cannot accept connections for now: {error}");
                }
                sleep(ACCEPT_PAUSE).await;
            }
        }
    };

    drop(listener);
    app.gateway.stop();
    stopping.cancel();
    if timeout(GRACE, async { while served.join_next().await.is_some() {} }).await.is_err() {
        tracing::warn!("closing {} connections that did not finish in time", served.len());
    }
    served.shutdown().await;
    if let Some(cluster) = &app.cluster {
        cluster.leave().await;
    }
    output
}
