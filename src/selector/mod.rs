//! JMS message selectors.

use std::sync::Arc;

use crate::error::{Kind, Result};
use crate::message::{Message, Text};

/// How large a selector may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: usize,
    pub depth: usize,
}

impl Limits {
    /// The most that can be configured, so every stored selector is within it.
    pub const CEILING: Self = Self { bytes: 1 << 20, depth: 256 };
}

/// A parsed selector. Clones share it, and two are equal if their text is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selector(Arc<str>);

impl Selector {
    pub fn parse(_text: &str, _limits: Limits) -> Result<Self> {
        Err(Kind::UnsupportedByBroker.because("selectors are not supported yet"))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Whether it selects `message` at its `delivery_count`th delivery.
    pub fn matches(&self, _message: &Message, _delivery_count: u32) -> bool {
        false
    }

    /// If it can only select messages with one of a few correlation ids, those ids.
    pub fn correlation_ids(&self) -> Option<&[Text]> {
        None
    }
}
