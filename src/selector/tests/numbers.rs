//! Java's literals and arithmetic.

use super::*;
use crate::selector::Number::{Double, Float, Int, Long};
use crate::selector::numeral::Numeral;

#[test]
fn literals_have_javas_types_and_values() {
    let cases = [
        ("0", Int(0)),
        ("1__000", Int(1000)),
        ("2147483647", Int(i32::MAX)),
        ("2147483648", Long(1 << 31)),
        ("9223372036854775807", Long(i64::MAX)),
        ("5l", Long(5)),
        ("0_17", Int(15)),
        ("0B101L", Long(5)),
        ("0x1e1F", Int(0x1e1f)),
        ("0xFFFFFFFF", Int(-1)),
        ("0xFFFFFFFFL", Long(0xffff_ffff)),
        ("0X8000_0000_0000_0000", Long(i64::MIN)),
        ("7.", Double(7.0)),
        (".5", Double(0.5)),
        ("09.5", Double(9.5)),
        ("1.e+2", Double(100.0)),
        ("25E-1D", Double(2.5)),
        ("0e999", Double(0.0)),
        ("010d", Double(10.0)),
        ("0.1f", Float(0.1)),
        ("0x1.8p1", Double(3.0)),
        ("0x.8P-1f", Float(0.25)),
        ("0x0p99999999999", Double(0.0)),
        ("0x1.fffffffffffffp1023", Double(f64::MAX)),
        ("0x1p-1074", Double(f64::from_bits(1))),
        ("0x1.8p-149f", Float(f32::from_bits(2))),
        ("0x1.000001p0f", Float(1.0)),
        ("0x1.00000100000000000000000001p0f", Float(1.0 + f32::EPSILON)),
    ];
    for (text, expected) in cases {
        let mut rest = text;
        let number = Numeral::scan(&mut rest).unwrap().value(false);
        assert_eq!((number, rest), (Ok(expected), ""), "{text}");
    }
}

#[test]
fn malformed_and_out_of_range_literals_are_refused() {
    let literals = "08 1_ 1_.0 1._0 0x 0x_1 0b2 0x1.8 1e 1e+ 1.5L 1.2.3 . 1e309 1e-400 1e39f 1e-46f \
        9223372036854775808 -9223372036854775809 -(9223372036854775808) 1-9223372036854775808 \
        0x1ffffffffffffffff 0x1p1024 0x1p-1075 0x1p128f 0x1p99999999999 0x1p-99999999999";
    for literal in literals.split_whitespace() {
        assert!(Selector::parse(&format!("a = {literal}"), Limits::CEILING).is_err(), "{literal}");
    }
}

#[test]
fn the_least_values_can_be_written() {
    all_are(
        TRUE,
        &["-9223372036854775808 = -9223372036854775807 - 1", "-9223372036854775808L < 0"],
    );
    all_are(TRUE, &["-2147483648 - 1 = 2147483647", "-2147483648L - 1 = -2147483649"]);
}

#[test]
fn operands_are_promoted_to_the_wider_type() {
    all_are(TRUE, &["byte + byte = 254", "short * short = 1073676289", "long + 1 = 2147483648"]);
    all_are(TRUE, &["seven = 7.0", "seven / 2 = 3", "-seven / 2 = -3", "seven / 2f = 3.5"]);
    all_are(TRUE, &["float = 0.1f", "float <> 0.1", "double = 0.1", "float > double"]);
    all_are(TRUE, &["16777217L = 16777216f", "16777217 <> 16777216d", "16777216f + 1 = 16777216d"]);
    all_are(TRUE, &["9007199254740993 > 9007199254740992", "9007199254740993 = 9007199254740992."]);
    all_are(TRUE, &["0x1000001000000001 = 0x1.000002p60f"]);
}

#[test]
fn whole_numbers_wrap() {
    all_are(TRUE, &["2147483647 + 1 = -2147483648", "65536 * 65536 = 0", "65536L * 65536 > 0"]);
    all_are(TRUE, &["-2147483648 / -1 < 0", "-(-2147483648) < 0", "9223372036854775807 + 1 < 0"]);
    all_are(TRUE, &["-9223372036854775808 / -1 < 0", "-(-9223372036854775808) < 0"]);
}

#[test]
fn division_by_zero_is_unknown_or_infinite() {
    all_are(UNKNOWN, &["seven / 0 = 0", "long / 0 <> 0"]);
    all_are(TRUE, &["seven / 0.0 > 1e308", "1 / -0f < -1e308", "0.0 = -0.0", "nan <> nan"]);
    all_are(FALSE, &["0.0 / 0 = 0.0 / 0", "nan <= 1", "nan >= 1"]);
}
