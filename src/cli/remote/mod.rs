//! The commands that talk to a running gateway.

mod connection;
mod health;

use clap::Subcommand;

pub use connection::Connection;

use super::Fatal;

#[derive(Subcommand)]
pub enum Command {
    /// Ask whether the gateway would accept a send
    Health(health::Health),
}

impl Command {
    pub fn run(self) -> Result<(), Fatal> {
        block_on(async {
            match self {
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
