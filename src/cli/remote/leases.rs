//! Taking messages under a lease, keeping it alive, and ending it.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::RETRY;
use super::stop::{Stop, at_most};
use crate::cli::exit::Exit;
use crate::cli::{Fatal, terminal};
use crate::client::{self, Client, Page, Receive, Repeat, Retry, Settlement};

/// Shorter than the idle timeouts of common proxies.
pub const POLL: Duration = Duration::from_secs(20);
/// Messages in an answer that is dropped on its way stay leased, so it gets a moment to arrive.
const LAST_ANSWER: Duration = Duration::from_millis(250);
/// How long a stop waits for the gateway to hear how things ended.
const LAST_WORD: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Leases {
    pub client: Client,
    pub length: Duration,
    pub stop: Stop,
}

impl Leases {
    /// `None` once it is time to stop. If `lasting`, it outlasts any outage. Otherwise a lost
    /// answer is an error, since the messages in it would come late and out of order.
    pub async fn take(&self, receive: &Receive, lasting: bool) -> Option<client::Result<Page>> {
        if self.stop.asked.is_cancelled() {
            return None;
        }
        let (retry, repeat) = match lasting {
            true => (Retry { patience: Duration::MAX, ..RETRY }, Repeat::EvenIfDone),
            false => (RETRY, Repeat::IfNotDone),
        };
        let taking = retry.run(repeat, || self.client.receive(receive));
        at_most(LAST_ANSWER, &self.stop.asked, taking).await
    }

    /// Extends the leases until `work` is done. One that is lost shows when it is settled.
    pub async fn hold<T>(&self, receipts: &[String], work: impl Future<Output = T>) -> T {
        let extend = Settlement::Extend { lease: self.length };
        let extending = async {
            loop {
                sleep(self.length / 4).await;
                timeout(self.length / 2, self.client.settle(receipts, extend)).await.ok();
            }
        };
        tokio::select! {
            done = work => done,
            never = extending => never,
        }
    }

    pub async fn settle(&self, receipts: &[String], how: Settlement<'_>) -> Result<(), Fatal> {
        let settling = RETRY.run(Repeat::EvenIfDone, || self.client.settle(receipts, how));
        let failed = self.conclude(settling).await??;
        if let (Settlement::Ack, [first, ..]) = (how, &failed[..]) {
            terminal::say(format_args!(
                "warning: {} of the messages could not be acknowledged ({}), and will be \
                 delivered again",
                failed.len(),
                first.code
            ));
        }
        Ok(())
    }

    /// Puts messages back as if they had never been delivered.
    pub async fn hand_back(&self, receipts: &[String]) -> Result<(), Fatal> {
        self.settle(receipts, Settlement::Release { delay: None, count: false }).await
    }

    /// Waits for a call that ends a lease, but not for long after a stop.
    pub async fn conclude<F: Future>(&self, call: F) -> Result<F::Output, Fatal> {
        let why = "stopped with no answer from the gateway; messages return when their leases end";
        let answer = at_most(LAST_WORD, &self.stop.forced, call).await;
        answer.ok_or_else(|| Exit::Doubtful.because(why))
    }
}
