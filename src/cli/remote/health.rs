//! `jmsgate health`

use std::time::Duration;

use clap::Args;

use super::Connection;
use crate::cli::Fatal;
use crate::cli::exit::Exit;
use crate::cli::terminal::Format;
use crate::message::parse_duration;

#[derive(Args)]
#[command(after_help = "\
Examples:
  jmsgate health
  until jmsgate health --url https://mq.example.com; do sleep 1; done")]
pub struct Health {
    /// How long to wait for the answer
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Health {
    pub async fn run(self) -> Result<(), Fatal> {
        let health = self.connection.client()?.ready(self.timeout).await;
        let health = health.map_err(|error| Exit::Unavailable.because(error.to_string()))?;
        Ok(self.format.print(&health, &health.status)?)
    }
}
