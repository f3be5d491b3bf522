//! A stream of a queue, a subscription or an inbox: one receive after another, each with a lease.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::{Interval, sleep};

use super::{Lapse, Piece, RETRY_PAUSE, heartbeat};
use crate::broker::{Broker, Delivery, Receipt, Settlement};
use crate::error::{Error, Kind, Result};
use crate::gateway::Gateway;
use crate::gateway::access::Caller;
use crate::gateway::inbox::Visit;
use crate::message::Source;
use crate::offload::compute;
use crate::wire::envelope::Envelope;
use crate::wire::events;
use crate::wire::options::Options;

const DEFAULT_MAX: usize = 10;
const WAIT: Duration = Duration::from_secs(300);

pub struct LeasedStream {
    gateway: Arc<Gateway>,
    caller: Caller,
    named: Source,
    options: Options,
    /// It lasts across heartbeats, so the stream keeps its place among the waiting receivers.
    receiving: Option<BoxFuture<'static, Result<Vec<Delivery>>>>,
    held: Arc<Held>,
    endings: FuturesUnordered<BoxFuture<'static, Receipt>>,
    heartbeat: Interval,
    lapse: Lapse,
    failed: bool,
    /// An inbox is not idle while a stream is open, even one that has no room for more.
    _visit: Option<Visit>,
}

impl LeasedStream {
    /// The first receive doesn't wait, so that a refusal can still be the response's status.
    pub async fn open(
        gateway: &Arc<Gateway>,
        caller: &Caller,
        named: Source,
        options: &Options,
        lapse: Lapse,
    ) -> Result<(Piece, Box<Self>)> {
        let mut stream = Box::new(Self {
            gateway: gateway.clone(),
            _visit: gateway.inboxes.visit(&named),
            caller: caller.clone(),
            named,
            options: options.clone(),
            receiving: None,
            held: Arc::new(Held { broker: gateway.broker.clone(), receipts: Mutex::default() }),
            endings: FuturesUnordered::new(),
            heartbeat: heartbeat(),
            lapse,
            failed: false,
        });
        let deliveries = stream.receive(Duration::ZERO, Duration::ZERO).await?;
        Ok((stream.lend(deliveries).await?.unwrap_or(Piece::new(events::HEARTBEAT)), stream))
    }

    pub async fn next(&mut self) -> Option<Piece> {
        while !self.failed {
            if self.receiving.is_none() && self.room() > 0 {
                self.receiving = Some(self.receive(Duration::ZERO, WAIT));
            }
            let received = tokio::select! {
                biased;
                () = self.gateway.stopping.cancelled() => break,
                refusal = &mut self.lapse => return Some(self.fail(refusal)),
                _ = self.heartbeat.tick() => return Some(Piece::new(events::HEARTBEAT)),
                Some(receipt) = self.endings.next() => {
                    self.held.receipts.lock().remove(&receipt);
                    continue;
                }
                Some(received) = OptionFuture::from(self.receiving.as_mut()) => received,
            };
            self.receiving = None;
            match async { self.lend(received?).await }.await {
                Ok(None) => {}
                Ok(piece) => return piece,
                Err(error)
                    if matches!(error.kind, Kind::BrokerUnavailable | Kind::LimitReached) =>
                {
                    self.receiving = Some(self.receive(RETRY_PAUSE, WAIT));
                }
                Err(error) => return Some(self.fail(error)),
            }
        }
        // The client didn't cause this end, so it costs the messages no attempt.
        self.receiving = None;
        self.held.release(false).await;
        None
    }

    fn fail(&mut self, error: Error) -> Piece {
        self.failed = true;
        Piece::new(events::of_problem(error))
    }

    fn room(&self) -> usize {
        self.options.max.unwrap_or(DEFAULT_MAX).saturating_sub(self.endings.len())
    }

    fn receive(
        &self,
        pause: Duration,
        wait: Duration,
    ) -> BoxFuture<'static, Result<Vec<Delivery>>> {
        let (gateway, caller, named, mut options) =
            (self.gateway.clone(), self.caller.clone(), self.named.clone(), self.options.clone());
        (options.wait, options.max) = (Some(wait), Some(self.room()));
        Box::pin(async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            gateway.receive(&caller, named, &options).await
        })
    }

    async fn lend(&mut self, deliveries: Vec<Delivery>) -> Result<Option<Piece>> {
        if deliveries.is_empty() {
            return Ok(None);
        }
        let size = deliveries.iter().map(|delivery| delivery.message.footprint()).sum();
        let mut piece = compute(size, move || Ok(events_of(deliveries))).await?;
        for claim in &mut piece.claims {
            // A message that was never sent must go back uncounted before `Held` could count it.
            claim.keep_alive(self.held.clone());
            let (broker, receipt) = (self.held.broker.clone(), claim.receipt().clone());
            self.held.receipts.lock().insert(receipt.clone());
            self.endings.push(
                async move {
                    broker.lease_ended(&receipt).await;
                    receipt
                }
                .boxed(),
            );
        }
        Ok(Some(piece))
    }
}

fn events_of(deliveries: Vec<Delivery>) -> Piece {
    let bytes = events::of_messages(deliveries.iter().map(|Delivery { message, count, claim }| {
        Envelope::delivered(message, *count, Some(&claim.receipt().0))
    }));
    let claims = deliveries.into_iter().map(|delivery| delivery.claim).collect();
    Piece { bytes: bytes.into(), claims }
}

/// The leases that a stream's client has not settled.
struct Held {
    broker: Arc<dyn Broker>,
    receipts: Mutex<HashSet<Receipt>>,
}

impl Held {
    fn release(&self, count: bool) -> impl Future<Output = ()> + use<> {
        let (broker, receipts) =
            (self.broker.clone(), Vec::from_iter(self.receipts.lock().drain()));
        async move {
            // A lease that can't be released runs out by itself.
            let _ = broker.settle(&receipts, Settlement::Release { delay: None, count }).await;
        }
    }
}

/// The client has gone, perhaps because of one of these messages, so the attempt counts.
impl Drop for Held {
    fn drop(&mut self) {
        if !self.receipts.get_mut().is_empty() {
            tokio::spawn(self.release(true));
        }
    }
}
