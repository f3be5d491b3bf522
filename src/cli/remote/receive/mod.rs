//! `jmsgate receive`

mod output;
mod printer;

use std::time::Duration;

use clap::{Args, value_parser};

pub use self::output::Layout;
use self::printer::Printer;
use super::Connection;
use super::flags::{Taking, duration_of};
use super::leases::{Leases, POLL};
use super::stop::Stop;
use crate::cli::exit::Exit;
use crate::cli::terminal::Format;
use crate::cli::{Fatal, terminal};
use crate::client::{self, Arriving};
use crate::error::Kind;
use crate::wire::options::Opt;

/// How long a signal waits for a reader that has stopped reading.
const GRACE: Duration = Duration::from_secs(1);
/// Pages are kept near this size, so that large messages take no more memory than small ones.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE: usize = 4;
const LARGEST_PAGE: usize = 1000;

#[derive(Args)]
#[command(after_help = "\
A message is acknowledged only once it has been written. One message is printed exactly as it was
sent; several are printed one a line.

Examples:
  jmsgate receive queue/orders
  jmsgate receive queue/orders --all > orders.jsonl
  jmsgate receive queue/orders --max 10 --selector \"region = 'EU'\" --json
  jmsgate receive 'topic/prices.*' --follow")]
pub struct Receive {
    #[command(flatten)]
    taking: Taking,
    /// Take messages until none is ready
    #[arg(short, long)]
    all: bool,
    /// Go on until stopped, through restarts of the gateway
    #[arg(short, long, conflicts_with_all = ["all", "wait"])]
    follow: bool,
    /// Stop after this many. By itself, it is --all with a limit
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max: Option<u64>,
    /// How long to wait for a message [default: 20s, but 0 with --all]
    #[arg(long, value_name = "DURATION", value_parser = duration_of(Opt::Wait))]
    wait: Option<Duration>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Receive {
    pub async fn run(self) -> Result<(), Fatal> {
        let single = !self.all && !self.follow && self.max.is_none();
        let wait = self.wait.unwrap_or(if single || self.follow { POLL } else { Duration::ZERO });
        let receive = self.taking.receive(wait)?;
        if receive.lease.is_none() && wait.is_zero() {
            return Err(Exit::Usage.because(
                "a topic holds messages only for a subscription; add --subscription or --follow",
            ));
        }
        let client = self.connection.client()?;
        // Later failures are outlasted, but a wrong URL should show at once.
        client.capabilities().await?;
        let leases = Leases { client, length: self.taking.lease, stop: Stop::on_signals(GRACE)? };
        let mut printer = Printer::new(leases.clone(), Layout::new(self.format, single))?;
        let limit = if single { Some(1) } else { self.max };
        let fetched = fetch(&leases, receive, limit, self.follow, &mut printer).await;
        let printed = printer.finish().await?;
        fetched?;
        match leases.stop.asked.is_cancelled() && !self.follow && Some(printed) != limit {
            true => Err(Exit::Stopped.because("stopped; what was not printed has been left")),
            false if single && printed == 0 => {
                Err(Exit::Nothing.because("no message came in time"))
            }
            false => Ok(()),
        }
    }
}

/// Asks for a page only once the one before is taken, which keeps the messages in order.
async fn fetch(
    leases: &Leases,
    mut receive: client::Receive,
    mut left: Option<u64>,
    follow: bool,
    printer: &mut Printer,
) -> Result<(), Fatal> {
    let wait = receive.wait;
    let (mut fitting, mut uncounted, mut drained) = (FIRST_PAGE, None, false);
    while left != Some(0) {
        receive.max = left.map_or(fitting, |left| left.min(fitting as u64) as usize);
        receive.wait = if drained { Duration::ZERO } else { wait };
        let taken = match follow {
            true => leases.wait_for(&receive).await.map(|page| page.map(Arriving::from)),
            false => leases.take(&receive).await,
        };
        let page = match taken {
            None => break,
            Some(Err(error)) if follow && error.is(Kind::CursorExpired) => {
                terminal::say(
                    "warning: the gateway has lost our place, so there may be a gap here",
                );
                receive.after = None;
                continue;
            }
            Some(page) => page?,
        };
        receive.after = page.cursor().map(str::to_owned);
        if page.size() == 0 {
            if drained {
                break;
            }
            // An acknowledgement can free the next message of a group, and a gateway that is
            // stopping also answers with nothing. So it takes a second look to be sure.
            printer.catch_up().await;
            drained = !follow;
            continue;
        }
        drained = false;
        let (size, count) = (page.size(), printer.print(page).await);
        // Only a limit is worth waiting for a page to be parsed before the next is asked for.
        let due =
            if left.is_some() { Some((size, count)) } else { uncounted.replace((size, count)) };
        if let Some((size, count)) = due {
            let Ok(count) = count.await else { break };
            fitting = (count.saturating_mul(PAGE_BYTES) / size.max(1)).clamp(1, LARGEST_PAGE);
            left = left.map(|left| left.saturating_sub(count as u64));
        }
    }
    Ok(())
}
