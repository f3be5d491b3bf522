//! What is refused, where, and with which words.

use super::*;
use crate::error::Kind;

/// Each case is a selector with `^` before the place of its error, and a part of the detail.
#[track_caller]
fn all_refused(cases: &[(&str, &str)]) {
    for (marked, words) in cases {
        let position = marked.chars().position(|c| c == '^').unwrap();
        let error = Selector::parse(&marked.replace('^', ""), Limits::CEILING).unwrap_err();
        assert_eq!(error.kind, Kind::BadSelector { position }, "{marked}: {error}");
        assert!(error.detail.contains(words), "{marked}: {error}");
    }
}

#[test]
fn bad_syntax_says_what_was_expected() {
    all_refused(&[
        ("a = ^", "expected a name, a value or (, but found the end"),
        ("größe = '🦀' ^b", "at position 12 of the selector, expected an operator or the end"),
        ("(a = 1^", "an operator or )"),
        ("a = 1^)", "the end"),
        ("(^)", "a value"),
        ("a < b ^< c", "the end"),
        ("a IS ^TRUE", "NULL or NOT NULL"),
        ("a NOT ^= 1", "BETWEEN, IN or LIKE"),
        ("a BETWEEN 1 ^OR 2", "AND"),
        ("a IN ^'x'", "("),
        ("a IN (^)", "a string"),
        ("a IN ('x', ^1)", "a string"),
        ("a IN ('x' ^'y')", "a comma or )"),
        ("a LIKE ^b", "a string"),
        ("a LIKE 'x' ESCAPE ^''", "one character"),
        ("a LIKE 'x' ESCAPE ^'ab'", "one character"),
        ("^'x' LIKE 'x'", "a name"),
        ("^a + 1 IS NULL", "a name"),
        ("a = ^089", "octal"),
        ("a = ^1e999", "range of a double"),
        ("^JMSExpiration > 0", "header"),
        ("^\u{feff}a", r"\u{feff}"),
        ("a^² = 1", "an operator"),
        ("^٣a = 1", "a name"),
    ]);
}

#[test]
fn habits_from_other_languages_get_advice() {
    all_refused(&[
        ("a ^== 1", "written ="),
        ("a ^!= 1", "written <>"),
        ("yes AND JMSPriority ^!= 1", "written <>"),
        ("^!a", "write NOT"),
        ("a ^&& b", "write AND"),
        ("a ^|| b", "write OR"),
        ("a = ^\"x\"", "single quotes"),
        ("a = ^'it''s", "no closing quote"),
        ("a = ^NULL", "IS NULL"),
        ("order^.id = 1", "a name can hold"),
    ]);
}

#[test]
fn types_that_cannot_fit_are_refused() {
    let (condition, number, string) =
        ("expected a condition", "expected a number", "expected a string");
    all_refused(&[
        (" ^1 + a", condition),
        ("^'x'", condition),
        ("^JMSType", condition),
        ("^1 OR a", condition),
        ("a AND ^-b", condition),
        ("NOT ^(1)", condition),
        ("TRUE = ^0", condition),
        ("a > ^'x'", number),
        ("^TRUE <= a", number),
        ("^'x' + a = b", number),
        ("a * ^(b > 1) = 1", number),
        ("-^'x' = a", number),
        ("^JMSType BETWEEN 1 AND 2", number),
        ("a BETWEEN ^'a' AND 2", number),
        ("a BETWEEN 1 AND ^'z'", number),
        ("JMSPriority = ^'4'", number),
        ("JMSDeliveryMode = ^2", string),
        ("^JMSPriority IN ('4')", string),
        ("^JMSTimestamp LIKE '1%'", string),
    ]);
}

#[test]
fn keywords_are_not_names() {
    for word in "NULL true FALSE not AND or BETWEEN like IN is ESCAPE".split(' ') {
        assert!(Selector::parse(&format!("{word} = 0"), Limits::CEILING).is_err(), "{word}");
    }
}

#[test]
fn an_error_repeats_little_of_the_selector_and_on_one_line() {
    let error = Selector::parse(&format!("'{}'", "é\n".repeat(5000)), Limits::CEILING).unwrap_err();
    assert!(error.detail.len() < 300 && !error.detail.contains('\n'), "{error}");
}
