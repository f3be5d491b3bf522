//! Names with wildcards.

use std::ops::Deref;

use super::name::{MAX_NAME_BYTES, bad_name, check};
use super::{Name, Text};
use crate::error::Result;

/// A topic name that may hold wildcards: `*` for one dot-separated word, and a last `>` for one
/// or more.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pattern(Text);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        check(pattern, MAX_NAME_BYTES)?;
        let mut words = pattern.split('.').peekable();
        while let Some(word) = words.next() {
            let whole_word = word == "*" || word == ">" && words.peek().is_none();
            if !whole_word && word.contains(['*', '>']) {
                let why = "misplaces a wildcard; * stands for a whole word between dots, \
                           and > for the last words";
                return Err(bad_name(pattern, why));
            }
        }
        Ok(Self(pattern.into()))
    }

    /// A pattern that was checked before it was stored.
    pub(crate) fn trusted(pattern: &str) -> Self {
        Self(pattern.into())
    }
}

impl From<Name> for Pattern {
    fn from(name: Name) -> Self {
        Self(name.0)
    }
}

impl Deref for Pattern {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_stand_for_whole_words() {
        for pattern in ["a*", ">.a", "a.>b"] {
            assert!(Pattern::new(pattern).is_err(), "{pattern}");
        }
    }
}
