//! `jmsgate work`

mod job;

use std::ffi::OsString;
use std::slice;
use std::time::Duration;

use clap::{Args, value_parser};
use futures_util::future::join_all;
use uuid::Uuid;

use self::job::Ending;
use super::flags::Taking;
use super::input::type_of;
use super::leases::{Leases, POLL};
use super::stop::Stop;
use super::{Connection, RETRY};
use crate::cli::exit::Exit;
use crate::cli::{Fatal, terminal};
use crate::client::{self, Envelope, Outgoing, Receive, Repeat, Settlement};
use crate::error::Kind;
use crate::message::parse_duration;

#[derive(Args)]
#[command(after_help = "\
The command is run directly, never by a shell. It gets the body on standard input, and the rest of
the message in JMS_MESSAGE_ID, JMS_PROPERTIES and other JMS_ variables. If it exits with 0, the
message is acknowledged, and the output is the reply if one is asked for. Otherwise the message is
delivered again.

Examples:
  jmsgate work queue/upper -- tr a-z A-Z
  jmsgate work queue/images --concurrency 4 -- ./thumbnail --width 200
  jmsgate work topic/orders --subscription mail -- python3 notify.py")]
pub struct Work {
    #[command(flatten)]
    taking: Taking,
    /// How many commands may run at once
    #[arg(short, long, default_value_t = 1, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    concurrency: u16,
    /// After SIGTERM or SIGINT, how long commands may go on before their messages are handed back
    #[arg(long, default_value = "20s", value_name = "DURATION", value_parser = parse_duration)]
    grace: Duration,
    /// The content type of replies [default: text or bytes]
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
    /// The program, and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    connection: Connection,
}

struct Worker {
    leases: Leases,
    receive: Receive,
    command: Vec<OsString>,
    content_type: Option<String>,
    has_keys: bool,
}

impl Work {
    pub async fn run(self) -> Result<(), Fatal> {
        let receive = self.taking.receive(POLL)?;
        if receive.lease.is_none() {
            let why = "a topic holds messages only for a subscription; add --subscription";
            return Err(Exit::Usage.because(why));
        }
        let client = self.connection.client()?;
        let worker = Worker {
            has_keys: client.capabilities().await?.has("idempotency"),
            leases: Leases {
                client,
                length: self.taking.lease,
                stop: Stop::on_signals(self.grace)?,
            },
            receive,
            command: self.command,
            content_type: self.content_type,
        };
        let slot = async |_| worker.run().await.inspect_err(|_| worker.leases.stop.asked.cancel());
        join_all((0..self.concurrency).map(slot)).await.into_iter().collect()
    }
}

impl Worker {
    /// Takes a message only when it is free to start on it, so other workers get the rest.
    async fn run(&self) -> Result<(), Fatal> {
        while let Some(page) = self.leases.wait_for(&self.receive).await {
            for message in page?.parse()?.messages {
                self.handle(&message).await?;
            }
        }
        Ok(())
    }

    async fn handle(&self, message: &Envelope<'_>) -> Result<(), Fatal> {
        let leases = &self.leases;
        let receipt = message.receipt().ok_or("the gateway gave a message with no lease")?;
        let receipts = slice::from_ref(&receipt);
        if leases.stop.asked.is_cancelled() {
            return leases.hand_back(receipts).await;
        }
        let job = job::run(&self.command, message, &leases.stop.forced);
        let warn = |what| terminal::say(format_args!("warning: {}: {what}", &*message.id));
        let how = match leases.hold(receipts, job).await {
            Ok(Ending::Succeeded { reply: None }) => Settlement::Ack,
            Ok(Ending::Succeeded { reply: Some(body) }) => {
                match leases.hold(receipts, leases.conclude(self.reply(&receipt, body))).await? {
                    Ok(()) => return Ok(()),
                    Err(error) => {
                        warn(format!("its reply could not be sent: {error}"));
                        if error.is(Kind::InboxGone) { Settlement::Ack } else { FAILED }
                    }
                }
            }
            // A supervisor may have signalled the command too, which is not the message's fault.
            Ok(Ending::Failed(why)) if leases.stop.asked.is_cancelled() => {
                warn(format!("handed back: {why}"));
                return leases.hand_back(receipts).await;
            }
            // It would fail in the same way on every message, until all were dead letters.
            Ok(Ending::Failed(_)) if message.reply_to.is_none() && terminal::output_is_closed() => {
                return self.give_up(receipts, Exit::ClosedOutput.silently()).await;
            }
            Ok(Ending::Failed(why)) => {
                warn(format!("delivery {} failed: {why}", message.delivery_count));
                FAILED
            }
            Err(error) => return self.give_up(receipts, error).await,
        };
        // An outage is no reason to end. The lease will, and the message comes again.
        leases.settle(receipts, how).await.or_else(|error| match Exit::of(&*error) {
            Exit::Unavailable | Exit::Doubtful if !leases.stop.asked.is_cancelled() => {
                warn(format!("it may be delivered again: {error}"));
                Ok(())
            }
            _ => Err(error),
        })
    }

    async fn give_up(&self, receipts: &[String], why: Fatal) -> Result<(), Fatal> {
        // At once, so that no other slot takes the message up again.
        self.leases.stop.asked.cancel();
        self.leases.hand_back(receipts).await.and(Err(why))
    }

    /// A reply ends the lease, so even with no key a repeat is refused instead of being sent.
    async fn reply(&self, receipt: &str, body: Vec<u8>) -> client::Result<()> {
        let reply = Outgoing {
            content_type: self.content_type.clone().or_else(|| Some(type_of(&body).to_owned())),
            idempotency_key: self.has_keys.then(|| Uuid::now_v7().to_string()),
            body: body.into(),
            ..Outgoing::default()
        };
        RETRY.run(Repeat::EvenIfDone, || self.leases.client.reply(receipt, &reply)).await.map(drop)
    }
}

const FAILED: Settlement = Settlement::Release { delay: None, count: true };
