//! JMS message selectors.
//!
//! `lexer` and `parser` turn text into the tree of `expr`, refusing what is ill-typed, and
//! `evaluate` walks that tree over a message's `fields`.

mod correlation;
mod evaluate;
mod expr;
mod fields;
mod lexer;
mod like;
mod number;
mod numeral;
mod parser;
#[cfg(test)]
mod tests;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::error::{Kind, Result};
use crate::message::{Message, Text};
use expr::Expr;
use fields::MessageFields;
pub use fields::{Fields, Header, Operand};
pub use number::Number;

/// How large a selector may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: usize,
    /// How deep parentheses may nest. Nothing else counts as nesting.
    pub depth: usize,
}

impl Limits {
    /// The most that can be configured, so every stored selector is within it.
    pub const CEILING: Self = Self { bytes: 1 << 20, depth: 256 };
}

/// A parsed selector. Clones share it, and two are equal if their text is.
#[derive(Clone)]
pub struct Selector(Arc<Parsed>);

struct Parsed {
    text: Box<str>,
    condition: Expr,
    correlation_ids: Option<Vec<Text>>,
}

impl Selector {
    /// Blank text selects every message. Limits above [`Limits::CEILING`] count as that.
    pub fn parse(text: &str, limits: Limits) -> Result<Self> {
        let most = limits.bytes.min(Limits::CEILING.bytes);
        if text.len() > most {
            return Err(Kind::TooLarge.because(format!(
                "the selector is {} bytes long; shorten it to {most} or fewer",
                text.len()
            )));
        }
        let condition =
            parser::parse(text, limits.depth.min(Limits::CEILING.depth)).map_err(|error| *error)?;
        Ok(Self::new(text.into(), *condition))
    }

    /// Selects the messages whose correlation id is one of `ids`, whatever characters they hold.
    pub fn correlated(ids: &[&str]) -> Self {
        let (text, condition) = correlation::one_of(ids);
        Self::new(text.into(), condition)
    }

    fn new(text: Box<str>, condition: Expr) -> Self {
        let correlation_ids = correlation::required_ids(&condition);
        Self(Arc::new(Parsed { text, condition, correlation_ids }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Whether it selects `message` at its `delivery_count`th delivery.
    pub fn matches(&self, message: &Message, delivery_count: u32) -> bool {
        self.evaluate(&MessageFields::new(message, delivery_count)) == Some(true)
    }

    /// Its value in SQL's three-valued logic, where `None` is unknown.
    pub fn evaluate(&self, fields: &impl Fields) -> Option<bool> {
        self.0.condition.truth(fields)
    }

    /// If it can only select messages with one of a few correlation ids, those ids, each once.
    /// A message that has one must still pass [`Self::matches`].
    pub fn correlation_ids(&self) -> Option<&[Text]> {
        self.0.correlation_ids.as_deref()
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.text() == other.text()
    }
}

impl Eq for Selector {}

impl Hash for Selector {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.text()).finish()
    }
}
