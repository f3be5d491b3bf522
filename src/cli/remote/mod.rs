//! The commands that talk to a running gateway.

mod bench;
mod connection;
mod flags;
mod health;
mod input;
mod leases;
mod look;
mod progress;
mod receive;
mod request;
mod send;
mod stop;
mod sweep;
mod work;

use std::time::Duration;

use clap::Subcommand;

pub use connection::Connection;

use super::{Fatal, terminal};
use crate::client::Retry;

/// Long enough to see a gateway through a restart.
const RETRY: Retry = Retry {
    patience: Duration::from_secs(60),
    notify: |error| terminal::say(format_args!("warning: trying again after this: {error}")),
};

#[derive(Subcommand)]
pub enum Command {
    /// Send a message, or each line of a file
    Send(send::Send),
    /// Take messages, and print them
    Receive(receive::Receive),
    /// Send a request, and print its reply
    Request(request::Request),
    /// Ask whether anybody is receiving from an address
    Ping(request::Ping),
    /// Run a command for each message
    Work(work::Work),
    /// List queues, topics and subscriptions
    List(look::List),
    /// Show messages, and leave them where they are
    Browse(look::Browse),
    /// Remove messages for good
    Purge(sweep::Purge),
    /// Send dead letters back to where they came from
    Redrive(sweep::Redrive),
    /// Measure a gateway, on a queue made for the purpose
    Bench(bench::Bench),
    /// Ask whether the gateway would accept a send
    Health(health::Health),
}

impl Command {
    pub fn run(self) -> Result<(), Fatal> {
        block_on(async {
            match self {
                Self::Send(command) => command.run().await,
                Self::Receive(command) => command.run().await,
                Self::Request(command) => command.run().await,
                Self::Ping(command) => command.run().await,
                Self::Work(command) => command.run().await,
                Self::List(command) => command.run().await,
                Self::Browse(command) => command.run().await,
                Self::Purge(command) => command.run().await,
                Self::Redrive(command) => command.run().await,
                Self::Bench(command) => command.run().await,
                Self::Health(command) => command.run().await,
            }
        })
    }
}

pub fn block_on(command: impl Future<Output = Result<(), Fatal>>) -> Result<(), Fatal> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A thread may be blocked for good on standard input or output.
    runtime.shutdown_background();
    outcome
}
