//! The largest selectors that are allowed, and the first that are not.

use super::*;
use crate::error::Kind;

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.to_owned(), close.repeat(depth)].concat()
}

/// Runs `test` on a stack the size of a tokio worker's.
fn on_a_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn limits_are_exact() {
    let kind =
        |text, bytes, depth| Selector::parse(text, Limits { bytes, depth }).err().map(|e| e.kind);
    assert_eq!(kind("((é)) OR (b)", 13, 2), None);
    assert_eq!(kind("((é)) OR (b)", 12, 2), Some(Kind::TooLarge));
    assert_eq!(kind("((é)) OR (b)", 13, 1), Some(Kind::BadSelector { position: 1 }));
}

#[test]
fn the_deepest_selectors_fit_the_stack() {
    on_a_small_stack(|| {
        let depth = Limits::CEILING.depth;
        all_are(TRUE, &[&nested("no OR yes AND NOT NOT TRUE = (", "yes", ")", depth)]);
        all_are(TRUE, &[&(nested("0 + 1 * -(", "seven", ")", depth) + " = 7")]);

        // Every rule of the grammar at every level. Its types are found wrong only on the way out.
        let longest_path = "no OR yes AND NOT 1 NOT BETWEEN 1 AND 0 + 1 * -(";
        let error = Selector::parse(&nested(longest_path, "1", ")", depth), Limits::CEILING);
        assert!(error.unwrap_err().detail.contains("expected a number"));

        let unlimited = Limits { bytes: usize::MAX, depth: usize::MAX };
        let error = Selector::parse(&"(".repeat(100_000), unlimited).unwrap_err();
        assert_eq!(error.kind, Kind::BadSelector { position: depth });
    });
}

#[test]
fn long_runs_are_not_nesting() {
    on_a_small_stack(|| {
        let runs = [("yes AND ", "yes"), ("no OR ", "yes"), ("NOT ", "yes"), ("-", "1 = 1")];
        for (link, end) in runs.into_iter().chain([("1+1-", "1 > 0"), ("1*1/", "1 = 1")]) {
            let limits = Limits { depth: 0, ..Limits::CEILING };
            let selector = Selector::parse(&(link.repeat(50_000) + end), limits).unwrap();
            assert!(selector.matches(&sample(), 1), "{link}");
        }
    });
}

#[test]
fn patterns_that_would_make_a_matcher_backtrack_are_decided() {
    let miss = "a".repeat(64 << 10);
    let hit = format!("{miss}ba");
    for unit in ["%a", "%_", "a", "a_", "%a_a"] {
        let selector = parse(&format!("text LIKE '%{}b%'", unit.repeat(1000)));
        assert!(!selector.matches(&with_text(&miss), 1), "{unit}");
        assert!(selector.matches(&with_text(&hit), 1), "{unit}");
    }
}
