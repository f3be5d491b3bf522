//! Receives, and what can be done with a lease.

use std::time::Duration;

use http::Method;
use serde::Serialize;

use super::{Arriving, Client, Page, Result, Settlement};
use crate::error::Kind;
use crate::message::Source;
use crate::wire::documents::{self, Failure, Failures};
use crate::wire::options::Opt;

#[derive(Clone, Debug)]
pub struct Receive {
    pub source: Source,
    /// At most 5 minutes.
    pub wait: Duration,
    /// 1 to 1000.
    pub max: usize,
    /// Without one, a message is removed as it is handed over.
    pub lease: Option<Duration>,
    pub selector: Option<String>,
    /// On a topic with no subscription, the cursor of the page before.
    pub after: Option<String>,
    /// The key of an inbox.
    pub key: Option<String>,
}

impl Receive {
    /// Of one message, if there is one now.
    pub fn from(source: Source) -> Self {
        let wait = Duration::ZERO;
        Self { source, wait, max: 1, lease: None, selector: None, after: None, key: None }
    }
}

#[derive(Serialize)]
struct Receipts<'a> {
    receipts: &'a [String],
}

impl Client {
    /// The page is empty if no message came in time.
    pub async fn receive(&self, receive: &Receive) -> Result<Page> {
        self.begin_receive(receive).await?.read().await
    }

    /// Returns as soon as the messages are taken, so the next receive can start while they travel.
    pub async fn begin_receive(&self, receive: &Receive) -> Result<Arriving> {
        let call = self
            .call(Method::POST, format_args!("/jms/consumption/{}", receive.source))
            .waiting(Opt::Wait, receive.wait)
            .option(Opt::Max, Some(receive.max))
            .duration(Opt::Lease, receive.lease)
            .option(Opt::Selector, receive.selector.as_ref())
            .option(Opt::After, receive.after.as_ref())
            .option(Opt::Key, receive.key.as_ref());
        Arriving::start(call.send().await?).await
    }

    /// Settles each lease by itself, and returns those that failed. It is safe to repeat.
    pub async fn settle(&self, receipts: &[String], how: Settlement) -> Result<Vec<Failure>> {
        let (mut failed, mut rest, mut most) = (Vec::new(), receipts, receipts.len());
        while !rest.is_empty() {
            let (some, others) = rest.split_at(most.min(rest.len()));
            match self.settle_at_once(some, &how).await {
                // A gateway may be set to take fewer receipts at once than it gives out.
                Err(error) if error.is(Kind::TooLarge) && some.len() > 1 => most = some.len() / 2,
                answer => {
                    failed.extend(answer?.failed);
                    rest = others;
                }
            }
        }
        Ok(failed)
    }

    async fn settle_at_once(&self, receipts: &[String], how: &Settlement) -> Result<Failures> {
        let post = |path| self.call(Method::POST, path);
        let call = match how {
            Settlement::Ack => post("/jms/ack"),
            Settlement::Release { delay, count } => {
                post("/jms/release").duration(Opt::Delay, *delay).option(Opt::Count, Some(count))
            }
            Settlement::Extend { lease } => post("/jms/extend").duration(Opt::Lease, Some(*lease)),
            Settlement::Reject { reason } => {
                post("/jms/reject").option(Opt::Reason, reason.as_ref())
            }
        };
        call.body(documents::write(&Receipts { receipts })).json().await
    }
}
