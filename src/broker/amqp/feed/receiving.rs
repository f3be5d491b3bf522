//! A receive, and the feed that it goes to.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::{Instant, timeout_at};

use super::sides::WAIT_ASIDE;
use super::waiting::Place;
use super::{Feed, State};
use crate::broker::amqp::Shared;
use crate::broker::amqp::protocol::unavailable;
use crate::broker::{Delivery, Receive};
use crate::error::{Kind, Result};

impl Shared {
    pub async fn receive(self: &Arc<Self>, mut receive: Receive) -> Result<Vec<Delivery>> {
        if self.held_bytes.load(Relaxed) > self.config.held_bytes {
            return Err(Kind::LimitReached.because(
                "the messages that are leased fill the gateway's memory; acknowledge some first",
            ));
        }
        if let Some(side) = self.side_for(&receive) {
            let began = Instant::now();
            if let Some(deliveries) = side.receive_briefly(receive.clone()).await {
                return Ok(deliveries);
            }
            side.pause_sides();
            receive.wait = receive.wait.saturating_sub(began.elapsed());
        }
        let (source, selector) = (receive.source.clone(), receive.selector.clone());
        let line_up = move |state: &mut State| state.line_up(receive);
        let (feed, place) = self.ask_feed(&source, selector.as_ref(), line_up).await?;
        feed.wait_in(place?).await
    }
}

impl Feed {
    /// None if it got nothing, for whatever reason. The main feed will know more.
    async fn receive_briefly(&self, receive: Receive) -> Option<Vec<Delivery>> {
        let end = Instant::now() + WAIT_ASIDE;
        let line_up = move |state: &mut State| {
            state.line_up(Receive { wait: end - Instant::now(), ..receive })
        };
        // A new side feed has yet to attach.
        let place = timeout_at(end, self.ask(line_up)).await.ok()??.ok()?;
        self.wait_in(place).await.ok().filter(|deliveries| !deliveries.is_empty())
    }

    async fn wait_in(&self, (waiter, answer): Place) -> Result<Vec<Delivery>> {
        struct InLine<'a>(&'a Feed, Option<u64>);
        impl Drop for InLine<'_> {
            fn drop(&mut self) {
                if let Some(waiter) = self.1 {
                    self.0.tell(move |state| state.withdraw(waiter));
                }
            }
        }
        let mut in_line = InLine(self, Some(waiter));
        let answer = answer.await;
        in_line.1 = None;
        answer.map_err(|_| unavailable("the link to the broker has ended"))?
    }
}
