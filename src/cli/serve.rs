//! `jmsgate serve`

use std::sync::Arc;
use std::thread::available_parallelism;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

use super::Fatal;
use super::cluster::Membership;
use super::config::{BrokerConfig, Config};
use super::reload::Reloader;
use crate::broker::Broker;
use crate::broker::amqp::Amqp;
use crate::broker::embedded::Embedded;
use crate::gateway::{Gateway, Webhooks};
use crate::http;
use crate::http::cluster::Cluster;

pub fn run(mut config: Config) -> Result<(), Fatal> {
    config.logs.start();
    raise_open_files_limit();
    if let Some(files) = getrlimit(Resource::Nofile).current {
        config.http.max_connections = config.http.max_connections.min(room_for_connections(files));
    }
    // With two cores, the disk and the network need the second, and work stealing only costs wake-ups.
    let cores = available_parallelism().map(usize::from).ok().filter(|cores| *cores > 2);
    let threads = config.threads.map(|threads| threads.get().into()).or(cores).unwrap_or(1);
    let mut runtime =
        if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    runtime.worker_threads(threads);
    runtime.enable_all().build()?.block_on(serve(config))
}

async fn serve(mut config: Config) -> Result<(), Fatal> {
    let ticket_key = config.membership.as_ref().map(|member| member.secret.derive("tickets"));
    let reloader = Reloader::new(config.file, config.listen, config.secrets, ticket_key)?;
    config.http.certificate = reloader.certificate();
    let listener = http::listen(config.listen).map_err(|error| {
        format!("cannot listen on {}: {error}; choose another address with --listen", config.listen)
    })?;
    let mut mark = "";
    if let Some(Membership { advertised, secret }) = config.membership {
        if matches!(config.broker, BrokerConfig::Embedded(_)) {
            tracing::warn!("gateways share queues only through an outside broker; give --broker");
        }
        let cluster = Cluster::new(advertised, secret, listener.local_addr()?.port())?;
        tracing::info!("other gateways reach this one at {}", cluster.location().as_str());
        // Once a process, so that a cursor can hold it and still be copied.
        mark = cluster.mark().to_owned().leak();
        config.http.cluster = Some(Arc::new(cluster));
    }
    let broker: Arc<dyn Broker> = match config.broker {
        BrokerConfig::Embedded(config) => Arc::new(Embedded::open(config).await?),
        BrokerConfig::Amqp(config) => Arc::new(Amqp::open(config).await?),
    };
    let gateway =
        Gateway::new(broker.clone(), config.aliases, reloader.keeper.clone(), config.topics, mark);
    let gateway = Arc::new(gateway);
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let webhooks = Webhooks::start(gateway.clone(), config.webhooks, config.http.limits).await?;
    let stop = async {
        tokio::select! {
            failure = broker.failure() => return Err(failure),
            never = reloader.run() => match never {},
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        Ok(())
    };
    let scheme = if config.http.certificate.is_some() { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
    tokio::join!(http::serve(listener, gateway, config.http, stop), webhooks.finished()).0?;
    Ok(broker.close().await?)
}

/// Each connection is an open file, and the usual soft limit is 1024.
fn raise_open_files_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    // Some systems report no maximum and yet have one, so halve until a limit is accepted.
    let highest = maximum.unwrap_or(1 << 20);
    std::iter::successors(Some(highest), |limit| Some(limit / 2))
        .take_while(|&limit| limit > current)
        .any(|limit| setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok());
}

/// Clients must not be able to take the files that the journal needs.
fn room_for_connections(open_files: u64) -> usize {
    let reserve = (open_files / 16).max(512).min(open_files / 2);
    usize::try_from(open_files - reserve).unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_leave_files_for_the_journal() {
        assert_eq!([64, 1024, 4096, 65_536].map(room_for_connections), [32, 512, 3584, 61_440]);
    }
}
