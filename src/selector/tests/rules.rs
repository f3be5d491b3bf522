//! What well-formed selectors mean.

use std::collections::HashSet;

use super::*;

#[test]
fn a_blank_selector_selects_everything() {
    all_are(TRUE, &["", " \t\r\n\x0c"]);
}

#[test]
fn logic_has_three_values() {
    // In this order, AND takes the lesser of its terms and OR the greater.
    let values = [("no", FALSE), ("absent", UNKNOWN), ("yes", TRUE)];
    for (i, (a, _)) in values.iter().enumerate() {
        all_are(values[2 - i].1, &[&format!("NOT {a}"), &format!("NOT NOT NOT {a}")]);
        all_are(values[i].1, &[a, &format!("NOT NOT {a}"), &format!("({a} OR no) = TRUE")]);
        for (j, (b, _)) in values.iter().enumerate() {
            all_are(values[i.min(j)].1, &[&format!("{a} AND {b}")]);
            all_are(values[i.max(j)].1, &[&format!("{a} OR {b}")]);
        }
    }
}

#[test]
fn operators_bind_in_order_and_from_the_left() {
    all_are(TRUE, &["yes OR no AND no", "NOT yes OR yes", "NOT seven = 8", "NOT (no AND no)"]);
    all_are(FALSE, &["(yes OR no) AND no", "NOT no AND no", "seven BETWEEN 1 AND 9 AND no"]);
    all_are(TRUE, &["1 + 2 * 3 = 7", "(1 + 2) * 3 = 9", "9 - 3 - 2 = 4", "7 / 2 * 2 = 6"]);
    all_are(TRUE, &["-seven + 7 = 0", "1 - -seven = 8", "-+-seven = +seven", "2 * -(1 + 2) = -6"]);
}

#[test]
fn each_comparison_holds_for_its_own_orders() {
    let table =
        [("=", "010"), ("<>", "101"), ("<", "001"), ("<=", "011"), (">", "100"), (">=", "110")];
    for (operator, results) in table {
        for (number, result) in (6..).zip(results.chars()) {
            all_are(Some(result == '1'), &[&format!("seven {operator} {number}")]);
        }
    }
}

#[test]
fn strings_and_booleans_are_only_equal_or_not() {
    all_are(
        TRUE,
        &["city = 'Oslo'", "city <> 'oslo'", "city <> 'Oslo '", "yes <> no", "no = FALSE"],
    );
    all_are(FALSE, &["city <> city", "city >= city", "city > digit", "yes > no", "yes <= yes"]);
}

#[test]
fn comparing_unlike_types_is_false() {
    all_are(FALSE, &["digit = 7", "digit <> 7", "digit > 1", "seven = '7'", "yes <> 'true'"]);
    all_are(FALSE, &["digit + 1 = 8", "digit + 1 <> 8", "+digit = digit", "-yes <> -no"]);
    all_are(FALSE, &["digit BETWEEN 1 AND 9", "digit NOT BETWEEN 1 AND 2"]);
    all_are(
        FALSE,
        &["seven IN ('7')", "seven NOT IN ('8')", "seven LIKE '%'", "seven NOT LIKE ''"],
    );
    all_are(TRUE, &["NOT digit = 7", "NOT digit + 1 = 8"]);
    all_are(UNKNOWN, &["city", "NOT seven"]);
}

#[test]
fn null_makes_all_but_is_null_unknown() {
    all_are(UNKNOWN, &["absent = absent", "1 <> absent", "-absent < 1", "city + absent = 1"]);
    all_are(UNKNOWN, &["absent IN ('')", "absent NOT IN ('')", "absent NOT BETWEEN 1 AND 2"]);
    all_are(UNKNOWN, &["absent LIKE '%'", "absent NOT LIKE '%'", "JMSType <> 'x'"]);
    all_are(TRUE, &["absent IS NULL", "no IS NOT NULL", "JMSXGroupID IS NULL"]);
    all_are(FALSE, &["absent IS NOT NULL", "no IS NULL", "JMSPriority IS NULL"]);
}

#[test]
fn between_is_two_comparisons() {
    all_are(TRUE, &["seven BETWEEN 7 AND 7", "seven + 1 BETWEEN 7.5 AND 2 * 4"]);
    all_are(FALSE, &["seven BETWEEN 9 AND 1", "seven NOT BETWEEN 7 AND 7"]);
    all_are(TRUE, &["seven NOT BETWEEN 8 AND absent", "seven NOT BETWEEN absent AND 6"]);
    all_are(FALSE, &["seven BETWEEN 8 AND absent", "nan NOT BETWEEN 1 AND 2"]);
    all_are(UNKNOWN, &["seven BETWEEN 1 AND absent", "seven NOT BETWEEN absent AND 9"]);
}

#[test]
fn in_looks_through_a_list_in_any_order() {
    all_are(TRUE, &["city IN ('Rome', 'Rome', 'Paris', 'Oslo')", "city NOT IN ('oslo', '')"]);
    all_are(FALSE, &["city IN ('Osl', 'Oslo ')", "city NOT IN ('Oslo', 'Bern', 'Baku')"]);
}

#[test]
fn like_has_two_wildcards_and_an_optional_escape() {
    let cases = [
        ("''", "", "a"),
        ("'a%a'", "aa", "a"),
        ("'_'", "🦀", "ab"),
        ("'%b_d%'", "ab\nd\n", "abd"),
        ("'[a].*'", "[a].*", "a"),
        ("'it''s'", "it's", "IT'S"),
        (r"'\_'", r"\x", "_"),
        (r"'\_\%%' ESCAPE '\'", "_%x", "x%x"),
        ("'ééé_' ESCAPE 'é'", "é_", "éx"),
        ("'''%' ESCAPE ''''", "%", "'"),
        ("'!a!' ESCAPE '!'", "!a!", "a"),
        ("'%%%' ESCAPE '%'", "%x", "x"),
    ];
    for (pattern, hit, miss) in cases {
        for (text, expected) in [(hit, true), (miss, false)] {
            let selects =
                |not| parse(&format!("text {not} LIKE {pattern}")).matches(&with_text(text), 1);
            assert_eq!((selects(""), selects("NOT")), (expected, !expected), "{pattern} {text}");
        }
    }
}

#[test]
fn keywords_ignore_case_and_identifiers_do_not() {
    all_are(TRUE, &["nOt fAlSe aNd city lIkE 'O%' eScApE '!' oR seven Between 1 and 2"]);
    all_are(TRUE, &["CITY is null", "jmspriority IS NULL", "city in('Oslo')AND\nseven=7and true"]);
}

#[test]
fn identifiers_are_javas() {
    for name in ["_", "$a1", "€", "größe", "数量", "Ⅷ", "e\u{301}", "a٣", "notes", "in_", "JMS_x"]
    {
        let mut message = sample();
        message.properties = message.properties.with(name, Value::Int(1));
        assert!(parse(&format!("{name}=1")).matches(&message, 1), "{name}");
    }
}

#[test]
fn headers_are_read_from_the_message() {
    all_are(TRUE, &["JMSDeliveryMode = 'PERSISTENT'", "JMSCorrelationID IS NULL"]);
    let message = Message {
        priority: 9,
        persistent: false,
        correlation_id: Some("c".into()),
        jms_type: Some("t".into()),
        group: Some("g".into()),
        ..sample()
    };
    for text in [
        "JMSPriority = 9",
        "JMSDeliveryMode = 'NON_PERSISTENT'",
        "JMSCorrelationID = 'c'",
        "JMSType = 't'",
        "JMSXGroupID = 'g'",
        "JMSXDeliveryCount = 3",
        "JMSTimestamp = 1700000000000",
        "JMSMessageID = 'ID:01900000-0000-7000-8000-0000000000ab'",
    ] {
        assert!(parse(text).matches(&message, 3), "{text}");
    }
}

#[test]
fn selectors_are_equal_if_their_text_is() {
    let selectors: HashSet<_> = ["a = 1", "a = 1", "a=1"].map(parse).into();
    assert_eq!(selectors.len(), 2);
}

#[test]
fn correlation_ids_are_given_only_when_required() {
    let cases = [
        ("# = 'a'", Some("a")),
        ("yes AND ('a' = # AND no)", Some("a")),
        ("# IN ('b', 'a', 'b')", Some("ab")),
        ("# IN ('a', 'b') AND # = 'b'", Some("b")),
        ("# = 'c' AND yes OR # IN ('a', 'c')", Some("ac")),
        ("# IN ('1', '2', '3', '4', '5', '6', '7', '8') OR # = '8'", Some("12345678")),
        ("# IN ('1', '2', '3', '4', '5', '6', '7', '8') OR # = '9'", None),
        ("# IN ('1', '2', '3', '4', '5', '6', '7', '8', '9')", None),
        ("# = 'a' OR yes", None),
        ("NOT # = 'a'", None),
        ("(# = 'a') = FALSE", None),
        ("# <> 'a'", None),
        ("# NOT IN ('a')", None),
        ("# LIKE 'a%'", None),
        ("# = city", None),
        ("JMSType = 'a'", None),
        ("JMSType IN ('a')", None),
        ("", None),
    ];
    for (text, expected) in cases {
        let selector = parse(&text.replace('#', "JMSCorrelationID"));
        assert_eq!(selector.correlation_ids().map(<[_]>::concat).as_deref(), expected, "{text}");
    }
}

#[test]
fn correlated_keeps_ids_as_text() {
    let all = ["", "'", "''", "a", "x' OR 'a' = 'a", "é\n%"];
    for ids in (0..=all.len()).map(|n| &all[..n]).chain(all.chunks(1)) {
        let built = Selector::correlated(ids);
        let parsed = parse(built.text());
        assert_eq!(built, parsed);
        assert_eq!(built.correlation_ids(), parsed.correlation_ids());
        assert_eq!(built.correlation_ids().unwrap_or_default(), ids);
        for id in all {
            let message = Message { correlation_id: Some(id.into()), ..sample() };
            assert_eq!(built.matches(&message, 1), ids.contains(&id), "{built:?} {id}");
            assert_eq!(parsed.matches(&message, 1), ids.contains(&id), "{built:?} {id}");
        }
    }
}
