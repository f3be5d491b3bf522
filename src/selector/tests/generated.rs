//! Seeded random selectors and patterns.

use fastrand::Rng;

use super::*;
use crate::error::Kind;
use crate::selector::like::Pattern;

fn random_text(rng: &mut Rng, parts: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| parts[rng.usize(..parts.len())]).collect()
}

#[test]
fn any_text_is_evaluated_or_refused_with_a_position_inside_it() {
    let parts: Vec<_> = "yes|seven|city|absent|JMSType| | | AND | OR |NOT | BETWEEN | IN | LIKE \
        | ESCAPE | IS |NULL|(|)|,|'|'%_'|=|<|>|+|-|*|/|0|1|9223372036854775808|0x|.|e|p|f|L|_|é|🦀|\0"
        .split('|')
        .collect();
    let (mut rng, message, mut accepted) = (Rng::with_seed(1), sample(), 0);
    for _ in 0..30_000 {
        let text = random_text(&mut rng, &parts, 8);
        match Selector::parse(&text, Limits::CEILING).map_err(|error| error.kind) {
            Ok(_) if text.trim().is_empty() => {}
            Ok(selector) => {
                let fields = MessageFields::new(&message, 1);
                let opposite = parse(&format!("NOT ({text})")).evaluate(&fields);
                assert_eq!(selector.evaluate(&fields), opposite.map(|truth| !truth), "{text}");
                accepted += 1;
            }
            Err(Kind::BadSelector { position }) => assert!(position <= text.chars().count()),
            Err(other) => panic!("{text}: {other:?}"),
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

/// The definition of LIKE, with `!` as the escape character.
fn naive_like(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['%', rest @ ..], _) => (0..=text.len()).any(|n| naive_like(rest, &text[n..])),
        (_, []) => false,
        (['_', rest @ ..], [_, text @ ..]) => naive_like(rest, text),
        (['!', wanted @ ('!' | '%' | '_'), rest @ ..] | [wanted, rest @ ..], [c, text @ ..]) => {
            wanted == c && naive_like(rest, text)
        }
    }
}

/// Asserts that both matchers give one answer, and returns it.
fn agreed_match(pattern: &str, text: &str) -> bool {
    let chars = |text: &str| text.chars().collect::<Vec<_>>();
    let expected = naive_like(&chars(pattern), &chars(text));
    assert_eq!(Pattern::new(pattern, Some('!')).matches(text), expected, "{pattern} {text}");
    expected
}

#[test]
fn short_patterns_agree_with_a_naive_matcher() {
    let mut rng = Rng::with_seed(2);
    let hits = (0..30_000).filter(|_| {
        let pattern = random_text(&mut rng, &["a", "é", "%", "%", "_", "!"], 7);
        agreed_match(&pattern, &random_text(&mut rng, &["a", "a", "é", "é", "%", "_", "!"], 8))
    });
    assert!(hits.count() > 1000);
}

#[test]
fn pieces_longer_than_a_word_agree_with_a_naive_matcher() {
    let mut rng = Rng::with_seed(3);
    let hits = (0..1000).filter(|_| {
        let text = random_text(&mut rng, &["a", "a", "a", "é", "🦀"], 400);
        let excerpt = text.chars().skip(rng.usize(..50)).take(rng.usize(60..260));
        let piece: String = excerpt
            .map(|c| match rng.u8(..) {
                0 => 'é',
                1..64 => '_',
                _ => c,
            })
            .collect();
        agreed_match(&format!("%{piece}%a%"), &text)
    });
    assert!((100..900).contains(&hits.count()));
}
