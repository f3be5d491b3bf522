//! `jmsgate list` and `jmsgate browse`
//!
//! Each prints as it goes, so the column that varies in width comes last.

use std::fmt::{self, Display};
use std::iter::once;
use std::time::Duration;

use clap::{Args, value_parser};
use indicatif::{BinaryBytes, HumanDuration};

use super::Connection;
use super::flags::Selection;
use crate::cli::terminal::Format;
use crate::cli::{Fatal, terminal};
use crate::client::Envelope;
use crate::wire::documents::Destination;

const PAGE: usize = 1000;
const PREVIEW_CHARS: usize = 100;

#[derive(Args)]
#[command(after_help = "\
Examples:
  jmsgate list
  jmsgate list queue/DLQ.
  jmsgate list --json | jq 'select(.ready > 1000) | .address'")]
pub struct List {
    /// Only addresses that start with this
    prefix: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl List {
    pub async fn run(self) -> Result<(), Fatal> {
        let client = self.connection.client()?;
        let mut page = client.list(self.prefix.as_deref(), PAGE, None).await?;
        if page.destinations.is_empty() && self.prefix.as_ref().is_some_and(|p| !p.contains('/')) {
            terminal::say("No address starts with that; put queue/ or topic/ before a name.");
            return Ok(());
        }
        let heading = ["READY", "LEASED", "DELAYED", "WAITING", "SIZE", "OLDEST", "ADDRESS"];
        self.format.head(&list_row(heading.map(String::from)));
        loop {
            for mut destination in page.destinations {
                let subscriptions = destination.subscriptions.take().unwrap_or_default();
                for destination in once(destination).chain(subscriptions) {
                    self.format.print(&destination, list_row(cells(&destination)))?;
                }
            }
            let Some(after) = page.next else { return Ok(()) };
            page = client.list(self.prefix.as_deref(), PAGE, Some(&after)).await?;
        }
    }
}

fn list_row([ready, leased, delayed, waiting, size, oldest, address]: [String; 7]) -> String {
    format!("{ready:>10} {leased:>7} {delayed:>7} {waiting:>7} {size:>11} {oldest:>6}  {address}")
}

fn cells(destination: &Destination) -> [String; 7] {
    let Destination { address, ready, leased, delayed, waiting, bytes, .. } = destination;
    let oldest = match destination.oldest_age_ms {
        0 => "-".to_owned(),
        age => format!("{:#}", HumanDuration(Duration::from_millis(age))),
    };
    // In the form that the other commands take.
    let address = match &destination.subscription {
        Some(name) => format!("{address}?subscription={name}"),
        None => address.clone(),
    };
    let [ready, leased, delayed, waiting] = [ready, leased, delayed, waiting].map(u64::to_string);
    [ready, leased, delayed, waiting, BinaryBytes(*bytes).to_string(), oldest, address]
}

#[derive(Args)]
#[command(after_help = "\
It shows the start of each body. --json shows all of each message.

Examples:
  jmsgate browse queue/orders
  jmsgate browse queue/orders --selector 'JMSPriority > 4' --max 5
  jmsgate browse queue/DLQ.orders --all --json | jq .properties.dlqReason")]
pub struct Browse {
    #[command(flatten)]
    selection: Selection,
    /// Show at most this many
    #[arg(short = 'n', long, default_value_t = 100, value_name = "N")]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    max: u64,
    /// Show every one
    #[arg(short, long, conflicts_with = "max")]
    all: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Browse {
    pub async fn run(self) -> Result<(), Fatal> {
        let (client, source) = (self.connection.client()?, self.selection.source()?);
        let selector = self.selection.selector.as_deref();
        let (mut left, mut after) = (if self.all { u64::MAX } else { self.max }, None);
        while left > 0 {
            let max = left.min(PAGE as u64) as usize;
            let page = client.browse(&source, selector, max, after.as_deref()).await?;
            if after.is_none() {
                self.format.head(&browse_row(["ID", "SENT", "STATE", "TRIES", "BODY"]));
            }
            let (page, mut out) = (page.parse()?, Vec::new());
            for message in &page.messages {
                self.format.push(&mut out, message, Row(message))?;
            }
            terminal::print(&out)?;
            left = left.saturating_sub(page.messages.len() as u64);
            let Some(next) = page.next else { return Ok(()) };
            after = Some(next);
        }
        terminal::say("There are more; use --max or --all to see them.");
        Ok(())
    }
}

fn browse_row([id, sent, state, tries, body]: [&str; 5]) -> String {
    format!("{id:39}  {sent:24}  {state:7}  {tries:>5}  {body}")
}

struct Row<'a>(&'a Envelope<'a>);

impl Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(message) = self;
        let (state, tries) = (message.state.as_deref(), message.delivery_count.to_string());
        let body = preview(message);
        f.write_str(&browse_row([
            &message.id,
            &message.timestamp,
            state.unwrap_or(""),
            &tries,
            &body,
        ]))
    }
}

fn preview(message: &Envelope<'_>) -> String {
    let Some(text) = message.body.as_deref() else {
        let base64 = message.body_base64.as_deref().unwrap_or_default();
        return format!("({} bytes)", base64.trim_end_matches('=').len() * 3 / 4);
    };
    let cut = text.char_indices().nth(PREVIEW_CHARS).and_then(|(end, _)| text.get(..end));
    cut.map_or_else(|| text.to_owned(), |start| format!("{start}…"))
}
