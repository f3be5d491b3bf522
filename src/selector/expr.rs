//! The tree of a parsed selector.
//!
//! A run of operators of one precedence is a single node, so only parentheses make the tree deep,
//! and the limit on them bounds every recursion over it, dropping included.

use super::like::Pattern;
use super::number::Arithmetic;
use super::{Header, Number};
use crate::message::Text;

pub enum Expr {
    Boolean(bool),
    Number(Number),
    String(Text),
    Field(Field),
    Signed { negative: bool, operand: Box<Expr> },
    Arithmetic { first: Box<Expr>, rest: Vec<(Arithmetic, Box<Expr>)> },
    Compare(Box<Expr>, Comparison, Box<Expr>),
    Between { negated: bool, value: Box<Expr>, low: Box<Expr>, high: Box<Expr> },
    Test { negated: bool, field: Field, test: Box<Test> },
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

pub enum Field {
    Header(Header),
    Property(Text),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// A question that only an identifier can be asked.
pub enum Test {
    IsNull,
    /// Sorted, each once.
    In(Vec<Text>),
    Like(Pattern),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Number,
    String,
}

impl Expr {
    /// `None` for a property, whose type each message decides.
    pub fn known_type(&self) -> Option<Type> {
        Some(match self {
            Self::Field(Field::Property(_)) => return None,
            Self::Field(Field::Header(
                Header::DeliveryCount | Header::Priority | Header::Timestamp,
            ))
            | Self::Number(_)
            | Self::Signed { .. }
            | Self::Arithmetic { .. } => Type::Number,
            Self::Field(Field::Header(_)) | Self::String(_) => Type::String,
            _ => Type::Boolean,
        })
    }
}

impl Comparison {
    /// Whether it is one of the two that strings and booleans allow.
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }
}

impl Test {
    pub fn one_of(mut strings: Vec<Text>) -> Self {
        strings.sort_unstable();
        strings.dedup();
        Self::In(strings)
    }
}

impl Type {
    pub fn described(self) -> &'static str {
        match self {
            Self::Boolean => "a condition",
            Self::Number => "a number",
            Self::String => "a string",
        }
    }
}
