//! Java's integer and floating-point literals.

use winnow::Parser;
use winnow::ascii::Caseless;
use winnow::combinator::{alt, opt, preceded};
use winnow::error::EmptyError;
use winnow::token::{one_of, take_while};

use super::Number;

type Scan<T> = Result<T, EmptyError>;

/// A number as it is written, less any sign. Its digits may have underscores between them.
#[derive(Clone, Copy, PartialEq)]
pub enum Numeral<'a> {
    Whole { radix: u32, digits: &'a str, long: bool },
    Decimal { text: &'a str, float: bool },
    Hexadecimal { significand: &'a str, exponent: &'a str, float: bool },
}

impl<'a> Numeral<'a> {
    /// Takes a numeral from the start of `input`, if there is one.
    pub fn scan(input: &mut &'a str) -> Option<Self> {
        opt(alt((hexadecimal, decimal, whole))).parse_next(input).ok()?
    }

    /// Its value, or what was expected instead. The magnitudes of the least `int` and `long` need
    /// to be `after_minus`. They come back as those least values, which negation leaves alone.
    pub fn value(self, after_minus: bool) -> Result<Number, &'static str> {
        match self {
            Self::Whole { radix, digits, long } => whole_value(radix, digits, long, after_minus),
            Self::Decimal { text, float } => {
                let text = text.replace('_', "");
                let number = match float {
                    true => text.parse().map(Number::Float),
                    false => text.parse().map(Number::Double),
                };
                let significand = text.split(['e', 'E']).next().unwrap_or_default();
                in_range(number.map_err(|_| "a number")?, significand)
            }
            Self::Hexadecimal { significand, exponent, float } => {
                in_range(hexadecimal_value(significand, exponent, float), significand)
            }
        }
    }
}

fn digits<'a>(radix: u32) -> impl Parser<&'a str, &'a str, EmptyError> {
    take_while(1.., move |c: char| c.is_digit(radix) || c == '_')
        .verify(|digits: &str| !digits.starts_with('_') && !digits.ends_with('_'))
}

/// `1.5`, `1.` or `.5`.
fn with_point<'a>(radix: u32) -> impl Parser<&'a str, &'a str, EmptyError> {
    alt(((digits(radix), '.', opt(digits(radix))).take(), ('.', digits(radix)).take()))
}

fn exponent<'a>(marker: &'static str) -> impl Parser<&'a str, &'a str, EmptyError> {
    preceded(Caseless(marker), (opt(one_of(['+', '-'])), digits(10)).take())
}

/// Whether the suffix says `float` rather than `double`.
fn float_suffix(input: &mut &str) -> Scan<bool> {
    alt((Caseless("f").value(true), Caseless("d").value(false))).parse_next(input)
}

fn hexadecimal<'a>(input: &mut &'a str) -> Scan<Numeral<'a>> {
    let significand = preceded(Caseless("0x"), alt((with_point(16), digits(16))));
    let (significand, exponent, float) =
        (significand, exponent("p"), opt(float_suffix)).parse_next(input)?;
    Ok(Numeral::Hexadecimal { significand, exponent, float: float == Some(true) })
}

fn decimal<'a>(input: &mut &'a str) -> Scan<Numeral<'a>> {
    let text = (alt((with_point(10), digits(10))), opt(exponent("e"))).take();
    let (text, float) = (text, opt(float_suffix))
        .verify(|(text, float): &(&str, _)| float.is_some() || text.contains(['.', 'e', 'E']))
        .parse_next(input)?;
    Ok(Numeral::Decimal { text, float: float == Some(true) })
}

fn whole<'a>(input: &mut &'a str) -> Scan<Numeral<'a>> {
    let (radix, digits) = alt((
        (Caseless("0x").value(16), digits(16)),
        (Caseless("0b").value(2), digits(2)),
        digits(10).map(|digits: &str| (if digits.starts_with('0') { 8 } else { 10 }, digits)),
    ))
    .parse_next(input)?;
    let long = opt(Caseless("l")).parse_next(input)?.is_some();
    Ok(Numeral::Whole { radix, digits, long })
}

fn whole_value(
    radix: u32,
    digits: &str,
    long: bool,
    after_minus: bool,
) -> Result<Number, &'static str> {
    const IN_RANGE: &str = "a number in the range of a long";
    if radix == 8 && digits.contains(['8', '9']) {
        return Err("an octal number, as it starts with 0");
    }
    let bits = u64::from_str_radix(&digits.replace('_', ""), radix).map_err(|_| IN_RANGE)?;
    // In any radix but ten, the digits may spell out the sign bit too.
    let (most_int, most_long) = match radix {
        10 => (i32::MAX as u64 + u64::from(after_minus), i64::MAX as u64 + u64::from(after_minus)),
        _ => (u32::MAX.into(), u64::MAX),
    };
    if !long && bits <= most_int {
        Ok(Number::Int(bits as i32))
    } else if bits <= most_long {
        Ok(Number::Long(bits as i64))
    } else {
        Err(IN_RANGE)
    }
}

/// The nearest value, with ties going to the even one.
fn hexadecimal_value(significand: &str, exponent: &str, float: bool) -> Number {
    let hex_digits = |text| str::chars(text).filter_map(|c| c.to_digit(16));
    let (_, fraction) = significand.split_once('.').unwrap_or_default();
    let limit = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
    let exponent = exponent.replace('_', "").parse().unwrap_or(limit);

    // The value is `bits` times two to the `power`.
    let mut bits = 0_u128;
    let mut power = i64::from(exponent) - 4 * hex_digits(fraction).count() as i64;
    for digit in hex_digits(significand) {
        if bits >> 64 == 0 {
            bits = bits << 4 | u128::from(digit);
        } else {
            // Digits this far down can only break a tie.
            bits |= u128::from(digit != 0);
            power += 4;
        }
    }

    let (precision, least_power) = if float { (24, -149) } else { (53, -1074) };
    let length = i64::from(u128::BITS - bits.leading_zeros());
    let excess = (length - precision).max(least_power - power).clamp(0, 100);
    if excess > 0 {
        let odd = bits >> excess & 1;
        bits = (bits + (1 << (excess - 1)) - 1 + odd) >> excess;
    }
    // Two steps, as the whole power of two may be out of range when the product is not.
    let power = (power + excess).clamp(-2000, 2000) as i32;
    let value = bits as f64 * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2);
    if float { Number::Float(value as f32) } else { Number::Double(value) }
}

/// Java refuses a literal that rounds to infinity, or to zero when it is not zero.
fn in_range(number: Number, significand: &str) -> Result<Number, &'static str> {
    let value = number.to_double();
    let is_zero = significand.chars().all(|c| matches!(c, '0' | '.' | '_'));
    match number {
        _ if value.is_finite() && (value != 0.0 || is_zero) => Ok(number),
        Number::Float(_) => Err("a number in the range of a float"),
        _ => Err("a number in the range of a double"),
    }
}
