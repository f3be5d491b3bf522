//! `jmsgate request` and `jmsgate ping`

use std::time::Duration;

use clap::{Args, value_parser};
use serde_json::json;

use super::Connection;
use super::flags::{Headers, duration_of};
use super::input::Input;
use super::receive::Layout;
use crate::cli::exit::Exit;
use crate::cli::terminal::Format;
use crate::cli::{Fatal, terminal};
use crate::error::Kind;
use crate::message::Address;
use crate::wire::options::Opt;

#[derive(Args)]
struct Asking {
    /// queue/NAME or topic/NAME
    #[arg(value_parser = Address::parse)]
    address: Address,
    /// How long to wait for a reply, at most 5m
    #[arg(long, default_value = "10s", value_name = "DURATION", value_parser = timeout)]
    timeout: Duration,
    #[command(flatten)]
    format: Format,
}

fn timeout(text: &str) -> Result<Duration, Fatal> {
    let timeout = Some(duration_of(Opt::Timeout)(text)?).filter(|timeout| !timeout.is_zero());
    Ok(timeout.ok_or("no reply can come in no time; use 1ms to 5m")?)
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  jmsgate request queue/upper 'hello'
  jmsgate request queue/quotes --file basket.json --timeout 2s
  jmsgate request topic/fleet 'status' --replies 20 --json")]
pub struct Request {
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    input: Input,
    /// Gather up to this many replies until the timeout, and print one a line
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    replies: Option<u16>,
    #[command(flatten)]
    headers: Headers,
    #[command(flatten)]
    connection: Connection,
}

impl Request {
    pub async fn run(self) -> Result<(), Fatal> {
        let Asking { address, timeout, format } = self.asking;
        let client = self.connection.client()?;
        let message = self.input.fill(self.headers.into())?;
        let wanted = self.replies.unwrap_or(1).into();
        let page = client.request(&address, &message, timeout, wanted).await?;
        let (layout, mut out) = (Layout::new(format, self.replies.is_none()), Vec::new());
        page.parse()?.messages.iter().try_for_each(|reply| layout.push(&mut out, reply))?;
        Ok(terminal::print(&out)?)
    }
}

#[derive(Args)]
#[command(after_help = "\
It prints alive and exits with 0, or prints non-responsive and exits with 3.

Examples:
  jmsgate ping queue/orders
  jmsgate ping queue/orders --timeout 2s --json")]
pub struct Ping {
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    connection: Connection,
}

impl Ping {
    pub async fn run(self) -> Result<(), Fatal> {
        let Asking { address, timeout, format } = self.asking;
        match self.connection.client()?.ping(&address, timeout).await {
            Err(error) if error.is(Kind::ReplyTimeout) => {
                format.print(&json!({ "alive": false }), "non-responsive")?;
                Err(Exit::Nothing.silently())
            }
            pong => Ok(format.print(&pong?, "alive")?),
        }
    }
}
