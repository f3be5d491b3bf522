//! The ways to end or prolong a lease.

use std::time::Duration;

use crate::message::Text;

/// What the holder of a lease does with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settlement {
    /// Succeeds too if the message has already left its queue, so it is safe to repeat.
    Ack,
    /// With no `delay`, the destination's backoff applies. Unless `count`, no attempt is spent.
    Release {
        delay: Option<Duration>,
        count: bool,
    },
    Extend {
        lease: Duration,
    },
    Reject {
        reason: Option<Text>,
    },
}
