//! The names of destinations, and the rules for them.

use std::fmt;
use std::ops::Deref;

use super::Text;
use crate::error::{Error, Kind, Result};

pub(super) const MAX_NAME_BYTES: usize = 255;
pub(super) const DEAD_LETTER_PREFIX: &str = "DLQ.";
/// Room for `DLQ.<topic>@<subscription>` with both names at their longest.
const MAX_DEAD_LETTER_NAME_BYTES: usize = DEAD_LETTER_PREFIX.len() + 2 * MAX_NAME_BYTES + 1;

pub(super) fn bad_name(name: &str, why: impl fmt::Display) -> Error {
    let shown: String = name.chars().take(80).collect();
    Kind::BadName.because(format!("the name {shown:?} {why}"))
}

/// The rules that names and patterns share. What is refused has a meaning to some provider, or
/// would be rewritten by a proxy.
pub(super) fn check(name: &str, max_bytes: usize) -> Result<()> {
    if name.is_empty() || name.len() > max_bytes {
        let why = format!("is {} bytes long; use 1 to {max_bytes}", name.len());
        return Err(bad_name(name, why));
    }
    if let Some(c) = name.chars().find(|c| c.is_control() || matches!(c, ',' | '?' | '#')) {
        return Err(bad_name(name, format_args!("holds {c:?}; leave that character out")));
    }
    if name.contains("::") || name.contains("://") {
        return Err(bad_name(name, "holds \"::\" or \"://\"; leave that out"));
    }
    if name.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        return Err(bad_name(name, "has an empty, \".\" or \"..\" part; leave that part out"));
    }
    Ok(())
}

/// The name of a queue, topic, subscription or inbox, already percent-decoded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(pub(super) Text);

impl Name {
    pub fn new(name: &str) -> Result<Self> {
        Self::within(name, MAX_NAME_BYTES)
    }

    /// As [`Name::new`], but a dead-letter queue's name may be as long as its origin makes it.
    pub fn of_queue(name: &str) -> Result<Self> {
        let dead_letters = name.starts_with(DEAD_LETTER_PREFIX);
        Self::within(name, if dead_letters { MAX_DEAD_LETTER_NAME_BYTES } else { MAX_NAME_BYTES })
    }

    fn within(name: &str, max_bytes: usize) -> Result<Self> {
        check(name, max_bytes)?;
        if name.contains(['*', '>']) {
            let why = "holds a wildcard (* or >), which only a receive from topics may use";
            return Err(bad_name(name, why));
        }
        Ok(Self(name.into()))
    }

    /// A name that was checked before it was stored.
    pub(crate) fn trusted(name: &str) -> Self {
        Self(name.into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_with_a_meaning_elsewhere_are_refused() {
        let long = "n".repeat(256);
        for name in ["", "a,b", "a?", "a#", "*", "a>", "a::b", "a://b", "a//b", "a/../b", &long] {
            assert_eq!(Name::of_queue(name).unwrap_err().kind, Kind::BadName, "{name}");
        }
    }
}
