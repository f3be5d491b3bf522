//! Message ids.

use std::fmt;

use uuid::Uuid;

/// A version 7 UUID, written with the `ID:` prefix that JMS requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MessageId(pub u128);

impl MessageId {
    /// The length of its text.
    pub const LEN: usize = 3 + uuid::fmt::Hyphenated::LENGTH;

    pub fn generate() -> Self {
        Self(Uuid::now_v7().as_u128())
    }

    /// The id `n` places after this one. Only the last 32 bits change, which are random in a
    /// generated id, so the ids that follow two generated ones never meet.
    pub fn offset(self, n: u32) -> Self {
        let low = (self.0 as u32).wrapping_add(n);
        Self(self.0 & !u128::from(u32::MAX) | u128::from(low))
    }

    /// The id whose text is exactly this.
    pub fn read(text: &str) -> Option<Self> {
        let id = Self(Uuid::try_parse(text.strip_prefix("ID:")?).ok()?.as_u128());
        (id.encode(&mut [0; Self::LEN]) == text).then_some(id)
    }

    /// Its text, without allocating.
    pub fn encode(self, buffer: &mut [u8; Self::LEN]) -> &str {
        buffer[..3].copy_from_slice(b"ID:");
        Uuid::from_u128(self.0).hyphenated().encode_lower(&mut buffer[3..]);
        str::from_utf8(buffer).expect("an id is ASCII")
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.encode(&mut [0; Self::LEN]))
    }
}

/// The ids of messages sent together. They are consecutive, so that an idempotency key can
/// remember the answer to a batch of any size in a few bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdRange {
    pub first: MessageId,
    pub count: u32,
}

impl IdRange {
    pub fn iter(self) -> impl Iterator<Item = MessageId> {
        (0..self.count).map(move |n| self.first.offset(n))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_wraps_without_touching_the_time_or_counter() {
        let first = MessageId(0x0190_0000_0000_7000_8000_0001_ffff_ffff);
        let ids: Vec<_> = IdRange { first, count: 2 }.iter().map(|id| id.to_string()).collect();
        assert_eq!(
            ids,
            ["ID:01900000-0000-7000-8000-0001ffffffff", "ID:01900000-0000-7000-8000-000100000000"]
        );
    }
}
