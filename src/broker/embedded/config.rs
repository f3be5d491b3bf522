//! The embedded broker's settings.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Config {
    /// The data directory.
    pub data: PathBuf,
    /// Whether a send creates its queue.
    pub auto_create: bool,
    /// Whether to bypass the page cache when writing, where the system can.
    pub direct_io: bool,
    pub max_destinations: usize,
    /// How long a destination that was never declared stays once it is empty and idle.
    pub forget_after: Duration,
    pub non_persistent_bytes: u64,
    /// For inboxes and their messages.
    pub inbox_bytes: u64,
    pub idempotency_bytes: u64,
    /// For messages that have been read and are on their way to receivers.
    pub outgoing_bytes: u64,
    pub cache_bytes: u64,
    pub segment_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        const MIB: u64 = 1 << 20;
        Self {
            data: "jmsgate-data".into(),
            auto_create: true,
            direct_io: true,
            max_destinations: 100_000,
            forget_after: Duration::from_secs(15 * 60),
            non_persistent_bytes: 256 * MIB,
            inbox_bytes: 128 * MIB,
            idempotency_bytes: 256 * MIB,
            outgoing_bytes: 128 * MIB,
            cache_bytes: 32 * MIB,
            segment_bytes: 32 * MIB,
        }
    }
}
