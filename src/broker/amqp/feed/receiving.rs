//! A receive, and the feed that it goes to.
//!
//! ActiveMQ syncs a connection's acknowledgements one after another, and takes each only on the
//! connection that its message came over. So while a queue's acknowledgements pile up on the main
//! connection, leases are also taken through further feeds, one on each of the pool's lanes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::{Feed, Key, State, Ticket};
use crate::broker::amqp::Shared;
use crate::broker::amqp::protocol::unavailable;
use crate::broker::{Delivery, Receipt, Receive};
use crate::error::{Kind, Result};
use crate::message::Source;

/// This many acknowledgements under way are a pile.
const PILE: usize = 4;
/// A longer wait is spent in the main feed, so that receivers who wait stand in one line.
const WAIT_ASIDE: Duration = Duration::from_millis(100);

impl Shared {
    pub async fn receive(self: &Arc<Self>, mut receive: Receive) -> Result<Vec<Delivery>> {
        if self.held_bytes.load(Relaxed) > self.config.held_bytes {
            return Err(Kind::LimitReached.because(
                "the messages that are leased fill the gateway's memory; acknowledge some first",
            ));
        }
        if let Some(lane) = self.further_lane(&receive) {
            let began = Instant::now();
            let brief = Receive { wait: receive.wait.min(WAIT_ASIDE), ..receive.clone() };
            match self.receive_on(lane, brief).await {
                Ok(deliveries) if !deliveries.is_empty() => return Ok(deliveries),
                _ => receive.wait = receive.wait.saturating_sub(began.elapsed()),
            }
        }
        self.receive_on(0, receive).await
    }

    fn further_lane(&self, receive: &Receive) -> Option<usize> {
        let further = self.pool.dialect()?.connections - 1;
        if further == 0 || receive.lease.is_none() || !matches!(receive.source, Source::Queue(_)) {
            return None;
        }
        let key = Key::new(&receive.source, receive.selector.as_ref(), 0);
        let feeds = self.feeds.lock();
        let main = feeds.by_key.get(&key).filter(|main| main.acks.load(Relaxed) >= PILE)?;
        let may_spread = feeds.confined.get(&key.source).is_none();
        may_spread.then(|| 1 + main.turns.fetch_add(1, Relaxed) % further)
    }

    /// From now on, a queue's leases are all taken on the main connection.
    pub(super) fn confine(&self, source: &Source) {
        self.feeds.lock().confined.insert(source.clone(), ());
    }

    /// A transaction can hold only receipts of one connection, and more like this one may follow.
    pub fn expect_together(&self, receipts: &[Receipt]) {
        if receipts.len() > 1 {
            let tickets = receipts.iter().filter_map(|receipt| Ticket::read(&self.seal, receipt));
            let feeds = tickets.filter_map(|ticket| self.feed_of(ticket));
            feeds.for_each(|feed| self.confine(&feed.key.source));
        }
    }

    async fn receive_on(self: &Arc<Self>, lane: usize, receive: Receive) -> Result<Vec<Delivery>> {
        struct InLine(Arc<Feed>, Option<u64>);
        impl Drop for InLine {
            fn drop(&mut self) {
                if let Some(waiter) = self.1 {
                    self.0.tell(move |state| state.withdraw(waiter));
                }
            }
        }
        let (source, selector) = (receive.source.clone(), receive.selector.clone());
        let line_up = move |state: &mut State| state.line_up(receive);
        let (feed, lined_up) = self.ask_feed(&source, selector.as_ref(), lane, line_up).await?;
        let (waiter, answer) = lined_up?;
        let mut in_line = InLine(feed, Some(waiter));
        let answer = answer.await;
        in_line.1 = None;
        answer.map_err(|_| unavailable("the link to the broker has ended"))?
    }
}
