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
    /// next drain has begun. That one then seems to have run dry, and on Artemis its own end may
    /// do the same to the next. This many drains that run dry are yet to be disbelieved.
    doubts: u8,
    /// Whether the last thing heard was that the source is empty.
    is_at_rest: bool,
    /// When to check with a drain that the broker has not mislaid the credit.
    check: Option<Instant>,
    lapse: Lapse,
}

/// How a broker loses track of what it was asked for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lapse {
    #[default]
    None,
    /// It overlooks a drain that comes just as the one before ends, and takes a second in its stride.
    Drains,
    /// It miscounts credit that comes while it is sending, until a drain sets it right.
    Credit,
}

struct Drain {
    ran_dry: bool,
    messages: u32,
    bytes: usize,
    began: Instant,
    reminded: Instant,
}

impl Credit {
    pub fn new(lapse: Lapse) -> Self {
        Self { lapse, ..Self::default() }
    }

    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    /// Raises the credit to `wanted`. Not while draining.
    pub fn ask(&mut self, link: &Link, wanted: u32, drain: bool, now: Instant) {
        let is_checking = self.check.take_if(|due| *due <= now).is_some() && self.outstanding > 0;
        let drain = drain || is_checking;
        if drain || wanted > self.outstanding {
            let is_doubtful = self.lapse == Lapse::Credit && !drain && !self.is_at_rest;
            self.check = is_doubtful.then(|| now + REMINDER);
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
                self.is_at_rest = false;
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
        let is_small = drain.messages < PAGE && drain.bytes < BULK_BYTES;
        self.is_at_rest = drain.ran_dry && is_small && self.doubts == 0;
        self.doubts = match (is_overdue, self.lapse) {
            (true, Lapse::Drains) => 3,
            (true, _) => 1,
            (false, _) => self.doubts.saturating_sub(1),
        };
        self.is_at_rest
    }

    /// Keeps after a drain, and returns when to do so again.
    pub fn chase(&mut self, link: &Link, now: Instant) -> Result<Option<Instant>> {
        let Some(drain) = &mut self.drain else { return Ok(self.check) };
        if now >= drain.began + PATIENCE {
            return Err(unavailable("the broker does not answer"));
        }
        if self.lapse != Lapse::Drains {
            return Ok(Some(drain.began + PATIENCE));
        }
        if now >= drain.reminded + REMINDER {
            drain.reminded = now;
            link.grant(0, true);
        }
        Ok(Some(drain.reminded + REMINDER))
    }
}
