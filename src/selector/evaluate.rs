//! Evaluation in three-valued logic: `None` is unknown.

use std::cmp::Ordering;

use super::expr::{Comparison, Expr, Field, Test};
use super::number::Arithmetic;
use super::{Fields, Operand};

impl Expr {
    pub fn truth(&self, fields: &impl Fields) -> Option<bool> {
        match self {
            Self::Compare(left, comparison, right) => {
                comparison.holds(left.value(fields), right.value(fields))
            }
            Self::Between { negated, value, low, high } => {
                between(*negated, value.value(fields), low.value(fields), high.value(fields))
            }
            Self::Test { negated, field, test } => test.holds(*negated, field.value(fields)),
            Self::Not(condition) => condition.truth(fields).map(|truth| !truth),
            Self::And(terms) => decided_by(false, terms.iter().map(|term| term.truth(fields))),
            Self::Or(terms) => decided_by(true, terms.iter().map(|term| term.truth(fields))),
            Self::Boolean(truth) => Some(*truth),
            Self::Field(field) => match field.value(fields) {
                Operand::Boolean(truth) => Some(truth),
                _ => None,
            },
            Self::Number(_) | Self::String(_) | Self::Signed { .. } | Self::Arithmetic { .. } => {
                None
            }
        }
    }

    fn value<'a>(&'a self, fields: &'a impl Fields) -> Operand<'a> {
        match self {
            Self::Number(number) => Operand::Number(*number),
            Self::String(text) => Operand::String(text),
            Self::Field(field) => field.value(fields),
            Self::Signed { negative, operand } => match operand.value(fields) {
                Operand::Number(n) => Operand::Number(if *negative { -n } else { n }),
                Operand::Null => Operand::Null,
                _ => Operand::Mismatch,
            },
            Self::Arithmetic { first, rest } => {
                rest.iter().fold(first.value(fields), |left, (operator, right)| {
                    calculate(left, *operator, right.value(fields))
                })
            }
            condition => condition.truth(fields).map_or(Operand::Null, Operand::Boolean),
        }
    }
}

impl Field {
    fn value<'a>(&self, fields: &'a impl Fields) -> Operand<'a> {
        match self {
            Self::Header(header) => fields.header(*header),
            Self::Property(name) => fields.property(name),
        }
    }
}

impl Comparison {
    fn holds(self, left: Operand, right: Operand) -> Option<bool> {
        let equality = |equal: bool| self.is_equality() && equal == (self == Self::Equal);
        Some(match (left, right) {
            (Operand::Null, _) | (_, Operand::Null) => return None,
            (Operand::Number(left), Operand::Number(right)) => self.accepts(left.order(right)),
            (Operand::String(left), Operand::String(right)) => equality(left == right),
            (Operand::Boolean(left), Operand::Boolean(right)) => equality(left == right),
            _ => false,
        })
    }

    fn accepts(self, order: Option<Ordering>) -> bool {
        order.map_or(self == Self::NotEqual, |order| match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        })
    }
}

impl Test {
    fn holds(&self, negated: bool, operand: Operand) -> Option<bool> {
        let passes = match (self, operand) {
            (Self::IsNull, _) => matches!(operand, Operand::Null),
            (_, Operand::Null) => return None,
            (Self::In(strings), Operand::String(text)) => {
                strings.binary_search_by(|string| string.as_str().cmp(text)).is_ok()
            }
            (Self::Like(pattern), Operand::String(text)) => pattern.matches(text),
            // NOT IN and NOT LIKE are comparisons too, so unlike types make them false as well.
            _ => return Some(false),
        };
        Some(passes != negated)
    }
}

/// AND, which one false term decides, or OR, which one true term decides.
fn decided_by(decisive: bool, terms: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut otherwise = Some(!decisive);
    for term in terms {
        match term {
            Some(truth) if truth == decisive => return term,
            Some(_) => {}
            None => otherwise = None,
        }
    }
    otherwise
}

/// JMS defines each form by two comparisons, so for NaN and unlike types both forms are false.
fn between(negated: bool, value: Operand, low: Operand, high: Operand) -> Option<bool> {
    let (to_low, to_high) = match negated {
        false => (Comparison::GreaterOrEqual, Comparison::LessOrEqual),
        true => (Comparison::Less, Comparison::Greater),
    };
    decided_by(negated, [to_low.holds(value, low), to_high.holds(value, high)])
}

fn calculate<'a>(left: Operand, operator: Arithmetic, right: Operand) -> Operand<'a> {
    match (left, right) {
        (Operand::Number(left), Operand::Number(right)) => {
            left.apply(operator, right).map_or(Operand::Null, Operand::Number)
        }
        (Operand::Null, _) | (_, Operand::Null) => Operand::Null,
        _ => Operand::Mismatch,
    }
}
