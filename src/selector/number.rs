//! Java's numbers: promotion, arithmetic and order.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// Java computes with a `byte` or a `short` as an `int`, so these four are all there is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Two numbers after binary numeric promotion: both have the wider one's type.
enum Promoted {
    Int(i32, i32),
    Long(i64, i64),
    Float(f32, f32),
    Double(f64, f64),
}

impl Number {
    /// `None` for a whole number divided by zero, where Java would throw.
    pub(super) fn apply(self, operator: Arithmetic, other: Self) -> Option<Self> {
        Some(match self.promote(other) {
            // The low half of the 64-bit result is the wrapped 32-bit result.
            Promoted::Int(a, b) => Self::Int(operator.wrapping(a.into(), b.into())? as i32),
            Promoted::Long(a, b) => Self::Long(operator.wrapping(a, b)?),
            Promoted::Float(a, b) => Self::Float(operator.floating(a, b)),
            Promoted::Double(a, b) => Self::Double(operator.floating(a, b)),
        })
    }

    /// `None` if either is NaN.
    pub(super) fn order(self, other: Self) -> Option<Ordering> {
        match self.promote(other) {
            Promoted::Int(a, b) => a.partial_cmp(&b),
            Promoted::Long(a, b) => a.partial_cmp(&b),
            Promoted::Float(a, b) => a.partial_cmp(&b),
            Promoted::Double(a, b) => a.partial_cmp(&b),
        }
    }

    fn promote(self, other: Self) -> Promoted {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Promoted::Int(a, b),
            (Self::Int(a), Self::Long(b)) => Promoted::Long(a.into(), b),
            (Self::Long(a), Self::Int(b)) => Promoted::Long(a, b.into()),
            (Self::Long(a), Self::Long(b)) => Promoted::Long(a, b),
            (Self::Double(_), _) | (_, Self::Double(_)) => {
                Promoted::Double(self.to_double(), other.to_double())
            }
            _ => Promoted::Float(self.to_float(), other.to_float()),
        }
    }

    fn to_float(self) -> f32 {
        match self {
            // By way of a double it would be rounded twice.
            Self::Long(value) => value as f32,
            _ => self.to_double() as f32,
        }
    }

    pub(super) fn to_double(self) -> f64 {
        match self {
            Self::Int(value) => value.into(),
            Self::Long(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

impl Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        match self {
            Self::Int(value) => Self::Int(value.wrapping_neg()),
            Self::Long(value) => Self::Long(value.wrapping_neg()),
            Self::Float(value) => Self::Float(-value),
            Self::Double(value) => Self::Double(-value),
        }
    }
}

impl Arithmetic {
    fn wrapping(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => Some(a.wrapping_add(b)),
            Self::Subtract => Some(a.wrapping_sub(b)),
            Self::Multiply => Some(a.wrapping_mul(b)),
            Self::Divide => (b != 0).then(|| a.wrapping_div(b)),
        }
    }

    fn floating<T>(self, a: T, b: T) -> T
    where
        T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
    {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
        }
    }
}
