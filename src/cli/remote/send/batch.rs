//! Sends some lines in one request, and repeats that for as long as is safe.

use uuid::Uuid;

use super::lines::Lines;
use crate::cli::remote::RETRY;
use crate::client::{self, Begun, Client, Outgoing, Repeat};
use crate::error::Kind;
use crate::message::Address;

/// Refusals that may be for the size of a batch, or for one line of it.
const OF_A_BATCH: [Kind; 3] = [Kind::TooLarge, Kind::BadBody, Kind::DestinationFull];
/// Fewer bytes travel too quickly to gain by a head start.
const WORTH_BEGINNING: usize = 128 << 10;

pub struct Sender<'a> {
    pub client: &'a Client,
    pub to: &'a Address,
    /// All of each message but its body.
    pub headers: Outgoing,
    pub has_keys: bool,
}

/// Lines that are sent all or none.
pub struct Batch {
    pub lines: Lines,
    message: Outgoing,
    begun: Option<Begun>,
}

impl Sender<'_> {
    pub fn pack(&self, lines: Lines) -> Batch {
        let idempotency_key = self.has_keys.then(|| Uuid::now_v7().to_string());
        let message = Outgoing { body: lines.body(), idempotency_key, ..self.headers.clone() };
        Batch { lines, message, begun: None }
    }

    /// Puts the lines on their way. None of them is stored unless the batch is given to `send`.
    pub fn begin(&self, lines: &Lines) -> Option<Batch> {
        (self.has_keys && lines.bytes.len() >= WORTH_BEGINNING).then(|| {
            let batch = self.pack(lines.clone());
            Batch { begun: Some(self.client.begin_lines(self.to, &batch.message)), ..batch }
        })
    }

    /// How many messages that made, or `None` if fewer lines should be tried. Halving fits a batch
    /// to any limits, and ends at a line that is at fault with all before it sent.
    pub async fn send(&self, mut batch: Batch) -> client::Result<Option<u64>> {
        if batch.lines.first_text().is_none() {
            return Ok(Some(0));
        }
        let repeat = if self.has_keys { Repeat::EvenIfDone } else { Repeat::IfNotDone };
        let mut begun = batch.begun.take();
        RETRY.run(repeat, || self.attempt(&batch, begun.take())).await
    }

    async fn attempt(&self, batch: &Batch, begun: Option<Begun>) -> client::Result<Option<u64>> {
        let outcome = if let Some(begun) = begun
            && let Some(outcome) = begun.finish().await
        {
            outcome
        } else {
            self.client.send_lines(self.to, &batch.message).await
        };
        let may_be_split = |error: &client::Error| OF_A_BATCH.iter().any(|&kind| error.is(kind));
        match outcome {
            Err(error) if batch.lines.count > 1 && may_be_split(&error) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}
