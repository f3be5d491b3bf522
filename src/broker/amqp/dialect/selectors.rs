//! Selectors as the brokers take them.

use super::Dialect;
use crate::error::Result;
use crate::selector::{Limits, Selector};

/// Artemis translates a consumer's selector into these words, but not a subscription's.
const ARTEMIS_NAMES: [[&str; 2]; 5] = [
    ["JMSDeliveryMode", "AMQDurable"],
    ["JMSExpiration", "AMQExpiration"],
    ["JMSMessageID", "AMQUserID"],
    ["JMSPriority", "AMQPriority"],
    ["JMSTimestamp", "AMQTimestamp"],
];
const ARTEMIS_MODES: [[&str; 2]; 2] =
    [["'PERSISTENT'", "'DURABLE'"], ["'NON_PERSISTENT'", "'NON_DURABLE'"]];

/// Splits a selector into its string literals, its words and each other character.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
    std::iter::from_fn(move || {
        let len = match text.chars().next()? {
            '\'' => text.match_indices('\'').nth(1).map(|(at, _)| at + 1),
            first if is_in_word(first) => text.find(|c| !is_in_word(c)),
            first => Some(first.len_utf8()),
        };
        let (token, rest) = text.split_at(len.unwrap_or(text.len()));
        text = rest;
        Some(token)
    })
}

fn translate(text: &str, turn: fn([&'static str; 2]) -> [&'static str; 2]) -> String {
    let [mode, _] = turn(ARTEMIS_NAMES[0]);
    let modes = tokens(text).any(|token| token == mode).then_some(ARTEMIS_MODES);
    let pairs = ARTEMIS_NAMES.into_iter().chain(modes.into_iter().flatten()).map(turn);
    let translated = |token| pairs.clone().find(|[from, _]| *from == token).map(|[_, to]| to);
    tokens(text).map(|token| translated(token).unwrap_or(token)).collect()
}

pub fn to_artemis_filter(selector: &Selector) -> String {
    translate(selector.text(), |pair| pair)
}

pub fn from_artemis_filter(filter: &str) -> Option<Selector> {
    let text = translate(filter, |[ours, theirs]| [theirs, ours]);
    Selector::parse(&text, Limits::CEILING).ok().filter(|_| !text.is_empty())
}

impl Dialect {
    /// The delivery count is ours, so a broker would select by a wrong one.
    pub fn check_selector(&self, selector: &Selector, feature: &str) -> Result<()> {
        self.require(feature)?;
        match tokens(selector.text()).any(|token| token == "JMSXDeliveryCount") {
            true => self.require("delivery-count-selectors"),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_header_names_are_translated_and_they_read_back() {
        let ours =
            "JMSPriority>4 AND myJMSPriority='it''s JMSPriority' OR JMSDeliveryMode='PERSISTENT'";
        let theirs = "AMQPriority>4 AND myJMSPriority='it''s JMSPriority' OR AMQDurable='DURABLE'";
        assert_eq!(to_artemis_filter(&Selector::parse(ours, Limits::CEILING).unwrap()), theirs);
        assert_eq!(from_artemis_filter(theirs).unwrap().text(), ours);
    }
}
