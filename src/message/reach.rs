//! Sets of addresses, as grants name them.

use super::{Pattern, Source};
use crate::error::{Kind, Result};

/// The queues and topics that match any of some patterns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    queues: Vec<Pattern>,
    topics: Vec<Pattern>,
}

impl Reach {
    pub fn everything() -> Self {
        let all = vec![Pattern::trusted(">")];
        Self { queues: all.clone(), topics: all }
    }

    /// Adds `queue/<pattern>` or `topic/<pattern>`, which is not percent-decoded.
    pub fn add(&mut self, text: &str) -> Result<()> {
        let (patterns, pattern) = match text.split_once('/') {
            Some(("queue", pattern)) => (&mut self.queues, pattern),
            Some(("topic", pattern)) => (&mut self.topics, pattern),
            _ => {
                return Err(Kind::BadName.because(format!(
                    "{text:?} is not a pattern of addresses; start it with queue/ or topic/"
                )));
            }
        };
        patterns.push(Pattern::new(pattern.strip_suffix('/').unwrap_or(pattern))?);
        Ok(())
    }

    /// Whether one pattern matches all that `name`, which may hold wildcards too, could match.
    pub fn covers(&self, kind: &str, name: &str) -> bool {
        let patterns: &[Pattern] = match kind {
            "queue" => &self.queues,
            "topic" => &self.topics,
            _ => &[],
        };
        patterns.iter().any(|pattern| pattern.matches(name))
    }

    /// Returns `origin` if a dead letter may go back there.
    pub fn admit_return(&self, origin: Source) -> Result<Source> {
        if self.covers(origin.kind(), origin.name()) {
            return Ok(origin);
        }
        Err(Kind::Forbidden.because(format!(
            "a dead letter came from {origin}, and returning it needs a send grant on that \
             address; get one, or leave such messages out with a selector on dlqOrigin"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every name of up to `most` of these words.
    fn names(words: &[&str], most: usize) -> Vec<String> {
        let longer = |names: &Vec<String>| {
            let extend = |name| words.iter().map(move |word| format!("{name}.{word}"));
            Some(names.iter().flat_map(extend).collect())
        };
        let shortest = words.iter().map(|&word| word.to_owned()).collect();
        std::iter::successors(Some(shortest), longer).take(most).flatten().collect()
    }

    #[test]
    fn a_grant_covers_a_pattern_only_if_it_matches_all_that_the_pattern_does() {
        let patterns = names(&["a", "b", "*", ">"], 3);
        let patterns: Vec<_> = patterns.iter().filter_map(|text| Pattern::new(text).ok()).collect();
        let topics = names(&["a", "b", "c"], 4);
        for granted in &patterns {
            let reach = Reach { topics: vec![granted.clone()], ..Reach::default() };
            for asked in &patterns {
                let within =
                    topics.iter().all(|name| !asked.matches(name) || granted.matches(name));
                assert_eq!(reach.covers("topic", asked), within, "{granted:?} and {asked:?}");
                assert!(!reach.covers("queue", asked));
            }
        }
    }
}
