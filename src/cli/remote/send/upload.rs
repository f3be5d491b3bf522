//! `jmsgate send --lines`
//!
//! A request ends only once the one before is answered, which keeps the lines in order and a
//! failure at one place.

use std::time::Duration;

use indicatif::ProgressBar;
use serde::de::IgnoredAny;

use super::batch::{Batch, Sender};
use super::lines::{Lines, Reader};
use crate::cli::Fatal;
use crate::cli::exit::Exit;
use crate::cli::remote::input::{Input, Opened};
use crate::cli::remote::progress;
use crate::cli::remote::stop::Stop;
use crate::client::{self, Client, Outgoing};
use crate::message::Address;
use crate::wire::Limits;

/// How long a signal waits for the answer to the request in flight.
const GRACE: Duration = Duration::from_secs(5);
/// With no charset, a line that is not UTF-8 is sent as bytes instead of being refused.
const TEXT_OR_BYTES: &str = "text/plain";

struct Upload<'a> {
    sender: &'a Sender<'a>,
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
    let sender = Sender { client, to, headers: message, has_keys };
    let mut upload = Upload {
        sender: &sender,
        named_json,
        most_lines,
        batch_lines: most_lines,
        next_line: from_line,
        sent: 0,
        bar: progress::of_bytes(size),
        stop: stop.clone(),
    };
    let mut next = stop.asked.run_until_cancelled(reader.next()).await;
    let mut begun = None;
    loop {
        let lines = match next {
            Some(Ok(Some(lines))) => lines,
            Some(Ok(None)) => return Ok(upload.sent),
            Some(Err(error)) => return Err(upload.halted(Exit::Failed, &input.unreadable(&error))),
            None => return Err(upload.halted(Exit::Stopped, "stopped")),
        };
        let batch_lines = upload.batch_lines;
        let reading = async {
            let next = stop.asked.run_until_cancelled(reader.next()).await;
            let begun = match &next {
                Some(Ok(Some(lines))) if lines.count <= batch_lines && lines.first >= from_line => {
                    sender.begin(lines)
                }
                _ => None,
            };
            Ok((next, begun))
        };
        ((), (next, begun)) = tokio::try_join!(upload.send_all(lines, begun), reading)?;
    }
}

impl Upload<'_> {
    /// `begun` holds the same lines, and is used if they still fit in one batch.
    async fn send_all(&mut self, lines: Lines, mut begun: Option<Batch>) -> Result<(), Fatal> {
        let early = usize::try_from(self.next_line.saturating_sub(lines.first));
        let (skipped, mut lines) = lines.split(early.unwrap_or(usize::MAX));
        self.bar.inc(skipped.bytes.len() as u64);
        self.check_json(&lines)?;
        while lines.count > 0 {
            if self.stop.asked.is_cancelled() {
                return Err(self.halted(Exit::Stopped, "stopped"));
            }
            let (batch, rest) = lines.split(self.batch_lines);
            let packed = begun.take().filter(|begun| begun.lines.count == batch.count);
            let sending =
                self.sender.send(packed.unwrap_or_else(|| self.sender.pack(batch.clone())));
            match self.stop.forced.run_until_cancelled(sending).await {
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
