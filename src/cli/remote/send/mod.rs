//! `jmsgate send`

mod batch;
mod lines;
mod upload;

use clap::{Args, value_parser};

use super::flags::Headers;
use super::input::Input;
use super::{Connection, RETRY};
use crate::cli::Fatal;
use crate::cli::terminal::Format;
use crate::client::{Outgoing, Repeat};
use crate::message::Address;
use crate::wire::documents::Count;

#[derive(Args)]
#[command(after_help = "\
It prints the message's id, or with --lines how many messages it sent.

Examples:
  jmsgate send queue/orders 'Hello'
  jmsgate send queue/orders --file order.json --property region=EU --priority 9
  date | jmsgate send topic/clock
  jmsgate send queue/orders --lines --file orders.jsonl")]
pub struct Send {
    /// queue/NAME or topic/NAME
    #[arg(value_parser = Address::parse)]
    address: Address,
    #[command(flatten)]
    input: Input,
    /// Send each line that is not blank as a message, in order
    #[arg(short, long)]
    lines: bool,
    /// Start at this line, to go on after a failure
    #[arg(long, requires = "lines", value_name = "N", value_parser = value_parser!(u64).range(1..))]
    from_line: Option<u64>,
    /// Retry, and send nothing if this key was used in the last 10 minutes
    #[arg(long, conflicts_with = "lines", value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    headers: Headers,
    #[command(flatten)]
    connection: Connection,
}

impl Send {
    pub async fn run(self) -> Result<(), Fatal> {
        let Self { address, input, idempotency_key, format, .. } = self;
        let client = self.connection.client()?;
        let message = Outgoing { idempotency_key, ..self.headers.into() };
        if self.lines {
            let from_line = self.from_line.unwrap_or(1);
            let count = upload::run(&client, &address, message, &input, from_line).await?;
            return Ok(format.print(&Count { count }, count)?);
        }
        let message = input.fill(message)?;
        let send = || client.send(&address, &message);
        let sent = match message.idempotency_key {
            Some(_) => RETRY.run(Repeat::EvenIfDone, send).await?,
            None => send().await?,
        };
        Ok(format.print(&sent, &sent.id)?)
    }
}
