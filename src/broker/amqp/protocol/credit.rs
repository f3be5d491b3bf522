//! A receiver's credit, and drains, which are how it learns that the broker has nothing more.

use std::time::Duration;

use tokio::time::Instant;

use super::{Event, Link, PATIENCE, unavailable};
use crate::error::Result;

/// ActiveMQ reads its store by the page, and ends a drain with the page. So one that brought this
/// many messages proves nothing.
const PAGE: u32 = 100;
/// Nor does one that brought this much: Artemis ends it when it is busy writing.
const BULK_BYTES: usize = 64 << 10;
const REMINDER: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Credit {
    /// How many messages the broker may still send.
    pub outstanding: u32,
    drain: Option<Drain>,
    /// When messages use up a drain's credit, the Java brokers may announce its end after the
    /// next drain has begun. That one then seems to have run dry.
    is_end_overdue: bool,
    /// For a broker that overlooks a drain that comes just as the one before ends.
    reminds: bool,
}

struct Drain {
    ran_dry: bool,
    messages: u32,
    bytes: usize,
    began: Instant,
    reminded: Instant,
}

impl Credit {
    pub fn new(reminds: bool) -> Self {
        Self { reminds, ..Self::default() }
    }

    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    /// Raises the credit to `wanted`. Not while draining.
    pub fn ask(&mut self, link: &Link, wanted: u32, drain: bool, now: Instant) {
        if drain || wanted > self.outstanding {
            link.grant(wanted.saturating_sub(self.outstanding), drain);
            self.outstanding = self.outstanding.max(wanted);
        }
        self.drain = drain.then_some(Drain {
            ran_dry: false,
            messages: 0,
            bytes: 0,
            began: now,
            reminded: now,
        });
    }

    pub fn count(&mut self, event: &Event) {
        let used = match event {
            Event::Message(arrival) => {
                if let Some(drain) = &mut self.drain {
                    drain.messages += 1;
                    drain.bytes += arrival.payload.len();
                }
                1
            }
            Event::Drained(unused) => {
                self.drain.iter_mut().for_each(|drain| drain.ran_dry = true);
                *unused
            }
            Event::Ended(_) => 0,
        };
        self.outstanding = self.outstanding.saturating_sub(used);
    }

    /// Ends a drain that has no credit left, and returns whether it proved the source empty.
    pub fn has_run_dry(&mut self) -> bool {
        let Some(drain) = self.drain.take_if(|_| self.outstanding == 0) else { return false };
        let is_overdue = !drain.ran_dry || drain.reminded != drain.began;
        !std::mem::replace(&mut self.is_end_overdue, is_overdue)
            && drain.ran_dry
            && drain.messages < PAGE
            && drain.bytes < BULK_BYTES
    }

    /// Keeps after a drain, and returns when to do so again.
    pub fn chase(&mut self, link: &Link, now: Instant) -> Result<Option<Instant>> {
        let Some(drain) = &mut self.drain else { return Ok(None) };
        if now >= drain.began + PATIENCE {
            return Err(unavailable("the broker does not answer"));
        }
        if !self.reminds {
            return Ok(Some(drain.began + PATIENCE));
        }
        if now >= drain.reminded + REMINDER {
            drain.reminded = now;
            link.grant(0, true);
        }
        Ok(Some(drain.reminded + REMINDER))
    }
}
