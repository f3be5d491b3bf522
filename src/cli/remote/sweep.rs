//! `jmsgate purge` and `jmsgate redrive`

use clap::{Args, value_parser};

use super::Connection;
use super::flags::Selection;
use crate::cli::terminal::Format;
use crate::cli::{Fatal, terminal};
use crate::message::Address;

#[derive(Args)]
#[command(after_help = "\
It prints how many messages it removed. Leased ones are left alone.

Examples:
  jmsgate purge queue/orders
  jmsgate purge topic/prices --subscription audit --selector \"region = 'EU'\"")]
pub struct Purge {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Purge {
    pub async fn run(self) -> Result<(), Fatal> {
        let (source, selector) = (self.selection.source()?, self.selection.selector.as_deref());
        let purged = self.connection.client()?.purge(&source, selector).await?;
        Ok(self.format.print(&purged, purged.count)?)
    }
}

#[derive(Args)]
#[command(after_help = "\
The address is that of the queue which holds the dead letters. It prints how many it moved.

Examples:
  jmsgate redrive queue/DLQ.orders
  jmsgate redrive queue/DLQ.orders --selector \"dlqReason = 'expired'\" --max 100
  jmsgate redrive queue/DLQ.orders --to queue/orders.manual")]
pub struct Redrive {
    #[command(flatten)]
    selection: Selection,
    /// Move them to this queue instead
    #[arg(long, value_name = "ADDRESS", value_parser = Address::parse)]
    to: Option<Address>,
    /// Move at most this many
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max: Option<u64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Redrive {
    pub async fn run(self) -> Result<(), Fatal> {
        let (source, selector) = (self.selection.source()?, self.selection.selector.as_deref());
        let client = self.connection.client()?;
        let moved = client.move_messages(&source, self.to.as_ref(), selector, self.max).await?;
        if moved.count == 0 && self.to.is_none() && !source.is_dead_letter_queue() {
            let usual = source.dead_letter_queue();
            terminal::say(format_args!("No dead letter was there; try queue/{}.", &*usual));
        }
        Ok(self.format.print(&moved, moved.count)?)
    }
}
