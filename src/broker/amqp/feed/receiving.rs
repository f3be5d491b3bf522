//! A receive, and the feed that it goes to.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Feed, State};
use crate::broker::amqp::Shared;
use crate::broker::amqp::protocol::unavailable;
use crate::broker::{Delivery, Receive};
use crate::error::{Kind, Result};

impl Shared {
    pub async fn receive(self: &Arc<Self>, receive: Receive) -> Result<Vec<Delivery>> {
        if self.held_bytes.load(Relaxed) > self.config.held_bytes {
            return Err(Kind::LimitReached.because(
                "the messages that are leased fill the gateway's memory; acknowledge some first",
            ));
        }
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
        let (feed, lined_up) = self.ask_feed(&source, selector.as_ref(), line_up).await?;
        let (waiter, answer) = lined_up?;
        let mut in_line = InLine(feed, Some(waiter));
        let answer = answer.await;
        in_line.1 = None;
        answer.map_err(|_| unavailable("the link to the broker has ended"))?
    }
}
