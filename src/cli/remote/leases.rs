//! Taking messages under a lease, keeping it alive, and ending it.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::RETRY;
use super::stop::{Stop, at_most};
use crate::cli::exit::Exit;
use crate::cli::{Fatal, terminal};
use crate::client::{self, Arriving, Client, Page, Receive, Repeat, Retry, Settlement};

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
    /// Outlasts any outage. `None` once it is time to stop.
    pub async fn wait_for(&self, receive: &Receive) -> Option<client::Result<Page>> {
        let lasting = Retry { patience: Duration::MAX, ..RETRY };
        self.unless_stopped(lasting.run(Repeat::EvenIfDone, || self.client.receive(receive))).await
    }

    /// A lost answer is an error, since the messages in it would come late and out of order.
    pub async fn take(&self, receive: &Receive) -> Option<client::Result<Arriving>> {
        let taking = RETRY.run(Repeat::IfNotDone, || self.client.begin_receive(receive));
        self.unless_stopped(taking).await
    }

    async fn unless_stopped<F: Future>(&self, taking: F) -> Option<F::Output> {
        if self.stop.asked.is_cancelled() {
            return None;
        }
        at_most(LAST_ANSWER, &self.stop.asked, taking).await
    }

    /// Extends the leases until `work` is done. One that is lost shows when it is settled.
    pub async fn hold<T>(&self, receipts: &[String], work: impl Future<Output = T>) -> T {
        let extending = async {
            loop {
                sleep(self.length / 4).await;
                let extend = Settlement::Extend { lease: self.length };
                timeout(self.length / 2, self.client.settle(receipts, extend)).await.ok();
            }
        };
        tokio::select! {
            done = work => done,
            never = extending => never,
        }
    }

    pub async fn settle(&self, receipts: &[String], how: Settlement) -> Result<(), Fatal> {
        let settling = RETRY.run(Repeat::EvenIfDone, || self.client.settle(receipts, how.clone()));
        let failed = self.conclude(settling).await??;
        if let (Settlement::Ack, [first, ..]) = (&how, &failed[..]) {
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

    /// Waits for a call on which leases depend, but not for long after a stop.
    pub async fn conclude<F: Future>(&self, call: F) -> Result<F::Output, Fatal> {
        let why = "stopped with no answer from the gateway; messages return when their leases end";
        let answer = at_most(LAST_WORD, &self.stop.forced, call).await;
        answer.ok_or_else(|| Exit::Doubtful.because(why))
    }
}
