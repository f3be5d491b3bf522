//! `jmsgate send --lines`
//!
//! One request is out at a time, which keeps the lines in order and a failure at one place.

use std::time::Duration;

use indicatif::ProgressBar;
use serde::de::IgnoredAny;
use uuid::Uuid;

use super::lines::{Lines, Reader};
use crate::cli::Fatal;
use crate::cli::exit::Exit;
use crate::cli::remote::input::{Input, Opened};
use crate::cli::remote::stop::Stop;
use crate::cli::remote::{RETRY, progress};
use crate::client::{self, Client, Outgoing, Repeat};
use crate::error::Kind;
use crate::message::Address;
use crate::wire::Limits;

/// How long a signal waits for the answer to the request in flight.
const GRACE: Duration = Duration::from_secs(5);
/// With no charset, a line that is not UTF-8 is sent as bytes instead of being refused.
const TEXT_OR_BYTES: &str = "text/plain";
/// Refusals that may be for the size of a batch, or for one line of it.
const OF_A_BATCH: [Kind; 3] = [Kind::TooLarge, Kind::BadBody, Kind::DestinationFull];

struct Upload<'a> {
    client: &'a Client,
    to: &'a Address,
    message: Outgoing,
    has_keys: bool,
    /// Only the file's name says that it is JSON, and no line has borne that out yet.
    named_json: bool,
    /// How many lines a request may ever have, and how many the next one will.
    most_lines: usize,
    batch_lines: usize,
    /// Every line before this has been dealt with.
    next_line: u64,
    sent: u64,
    bar: ProgressBar,
    stop: Stop,
}

/// Returns how many messages it sent.
pub async fn run(
    client: &Client,
    to: &Address,
    mut message: Outgoing,
    input: &Input,
    from_line: u64,
) -> Result<u64, Fatal> {
    let Opened { reader, size } = input.open()?;
    let mut reader = Reader::start(reader);
    let named_json = message.content_type.is_none() && input.named_type().is_some();
    message.content_type.get_or_insert(input.named_type().unwrap_or(TEXT_OR_BYTES).to_owned());
    let broker = client.capabilities().await?;
    let has_keys = broker.has("idempotency");
    // Without keys, a lost answer leaves all that was sent in doubt, so that is only one line.
    let most_lines =
        if has_keys && broker.has("batches") { Limits::default().batch_messages } else { 1 };
    let stop = Stop::on_signals(GRACE)?;
    let mut upload = Upload {
        client,
        to,
        message,
        has_keys,
        named_json,
        most_lines,
        batch_lines: most_lines,
        next_line: from_line,
        sent: 0,
        bar: progress::of_bytes(size),
        stop: stop.clone(),
    };
    let mut next = stop.asked.run_until_cancelled(reader.next()).await;
    loop {
        let lines = match next {
            Some(Ok(Some(lines))) => lines,
            Some(Ok(None)) => return Ok(upload.sent),
            Some(Err(error)) => return Err(upload.halted(Exit::Failed, &input.unreadable(&error))),
            None => return Err(upload.halted(Exit::Stopped, "stopped")),
        };
        let reading = async { Ok(stop.asked.run_until_cancelled(reader.next()).await) };
        ((), next) = tokio::try_join!(upload.send_all(lines), reading)?;
    }
}

impl Upload<'_> {
    async fn send_all(&mut self, lines: Lines) -> Result<(), Fatal> {
        let early = usize::try_from(self.next_line.saturating_sub(lines.first));
        let (skipped, mut lines) = lines.split(early.unwrap_or(usize::MAX));
        self.bar.inc(skipped.bytes.len() as u64);
        self.check_json(&lines)?;
        while lines.count > 0 {
            if self.stop.asked.is_cancelled() {
                return Err(self.halted(Exit::Stopped, "stopped"));
            }
            let (batch, rest) = lines.split(self.batch_lines);
            match self.stop.forced.run_until_cancelled(self.send(&batch)).await {
                Some(Ok(Some(count))) => {
                    self.sent += count;
                    self.next_line = batch.end();
                    self.batch_lines = self.most_lines.min(self.batch_lines * 9 / 8 + 1);
                    self.bar.inc(batch.bytes.len() as u64);
                    lines = rest;
                }
                Some(Ok(None)) => self.batch_lines = batch.count / 2,
                Some(Err(error)) if error.is_doubtful() => {
                    return Err(in_doubt(&batch, &error.to_string()));
                }
                Some(Err(error)) => return Err(self.refused(&error)),
                None => return Err(in_doubt(&batch, "stopped before the answer came")),
            }
        }
        Ok(())
    }

    /// One JSON value that is spread over many lines would make as many broken messages. The first
    /// line shows that, so the others are not parsed.
    fn check_json(&mut self, lines: &Lines) -> Result<(), Fatal> {
        let Some((line, text)) = lines.first_text().filter(|_| self.named_json) else {
            return Ok(());
        };
        self.named_json = false;
        serde_json::from_slice(text).map(|IgnoredAny| ()).map_err(|_| {
            let why = format!(
                "line {line} is not JSON in UTF-8; put one value on each line, as jq -c does, or \
                 give a --content-type"
            );
            self.halted(Exit::Failed, &why)
        })
    }

    /// How many messages that made, or `None` if fewer lines should be tried. Halving fits a batch
    /// to any limits, and ends at a line that is at fault with all before it sent.
    async fn send(&self, batch: &Lines) -> client::Result<Option<u64>> {
        if batch.first_text().is_none() {
            return Ok(Some(0));
        }
        let idempotency_key = self.has_keys.then(|| Uuid::now_v7().to_string());
        let message = Outgoing { body: batch.body(), idempotency_key, ..self.message.clone() };
        let attempt = || async {
            match self.client.send_lines(self.to, &message).await {
                Err(error) if batch.count > 1 && OF_A_BATCH.iter().any(|&kind| error.is(kind)) => {
                    Ok(None)
                }
                outcome => outcome.map(Some),
            }
        };
        RETRY.run(if self.has_keys { Repeat::EvenIfDone } else { Repeat::IfNotDone }, attempt).await
    }

    fn refused(&self, error: &client::Error) -> Fatal {
        // The gateway counts lines from the start of the request.
        let text = error.to_string();
        let numbered = text.strip_prefix("line ").and_then(|rest| rest.split_once(": "));
        let cause = numbered.map_or(&*text, |(_, cause)| cause);
        self.halted(Exit::of(error), &format!("line {}: {cause}", self.next_line))
    }

    fn halted(&self, exit: Exit, cause: &str) -> Fatal {
        exit.because(match (self.sent, self.next_line) {
            (0, _) => format!("{cause}; nothing was sent"),
            (_, line) => format!(
                "{cause}\nThe lines before line {line} were sent. To go on, add --from-line {line}."
            ),
        })
    }
}

fn in_doubt(batch: &Lines, cause: &str) -> Fatal {
    let (first, end) = (batch.first, batch.end());
    let lines = match batch.count {
        1 => format!("line {first}"),
        _ => format!("lines {first} to {}", end - 1),
    };
    Exit::Doubtful.because(format!(
        "{lines} may or may not have been sent: {cause}\nThe lines before were sent. To go on, \
         add --from-line {first} and risk a repeat, or --from-line {end} and risk a gap."
    ))
}
