//! How much a request or a response may hold.

use crate::error::{Kind, Result};
use crate::selector;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub message_bytes: usize,
    /// Also bounds a list of receipts.
    pub batch_messages: usize,
    pub batch_bytes: usize,
    pub properties_bytes: usize,
    pub selector: selector::Limits,
    /// A message whose headers would take more is delivered as an envelope.
    pub response_header_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 16 << 20,
            batch_messages: 10_000,
            batch_bytes: 64 << 20,
            properties_bytes: 64 << 10,
            selector: selector::Limits { bytes: 8 << 10, depth: 64 },
            response_header_bytes: 3 << 10,
        }
    }
}

impl Limits {
    /// The longest text option, content type or idempotency key.
    pub const TEXT_BYTES: usize = 4 << 10;

    pub fn message(&self) -> Bound {
        Bound { most: self.message_bytes, of: "bytes in a message", key: "message-size" }
    }

    pub fn batch(&self) -> Bound {
        Bound { most: self.batch_bytes, of: "bytes in a batch", key: "batch-size" }
    }

    pub fn batch_entries(&self) -> Bound {
        Bound { most: self.batch_messages, of: "entries in a batch", key: "batch-messages" }
    }

    pub fn properties(&self) -> Bound {
        Bound { most: self.properties_bytes, of: "bytes of properties", key: "properties-size" }
    }
}

/// One limit, with what a refusal has to say about it.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub most: usize,
    of: &'static str,
    key: &'static str,
}

impl Bound {
    pub fn check(self, amount: usize) -> Result<()> {
        let Self { most, of, key } = self;
        if amount <= most {
            return Ok(());
        }
        Err(Kind::TooLarge.because(format!(
            "there are more than {most} {of}; send less, or raise limits.{key} in the configuration"
        )))
    }
}
