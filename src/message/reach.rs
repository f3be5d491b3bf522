//! Sets of addresses, as grants name them.

use std::sync::Arc;

use super::{Pattern, PatternMap, Source};
use crate::error::{Kind, Result};

/// The queues and topics that match any of some patterns. Clones share the patterns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach(Vec<Arc<Patterns>>);

#[derive(Debug, Default, PartialEq, Eq)]
struct Patterns {
    queues: PatternMap<()>,
    topics: PatternMap<()>,
}

impl Reach {
    /// Each text is `queue/<pattern>` or `topic/<pattern>`, and is not percent-decoded.
    pub fn of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut all = None::<Patterns>;
        for text in texts {
            let (all, text) = (all.get_or_insert_default(), text.as_ref());
            let (patterns, pattern) = match text.split_once('/') {
                Some(("queue", pattern)) => (&mut all.queues, pattern),
                Some(("topic", pattern)) => (&mut all.topics, pattern),
                _ => {
                    return Err(Kind::BadName.because(format!(
                        "{text:?} is not a pattern of addresses; start it with queue/ or topic/"
                    )));
                }
            };
            patterns.get_or_default(&Pattern::new(pattern.strip_suffix('/').unwrap_or(pattern))?);
        }
        Ok(Self(all.map(Arc::new).into_iter().collect()))
    }

    pub fn everything() -> Self {
        Self::of(["queue/>", "topic/>"]).expect("both are patterns")
    }

    pub fn include(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// Whether one pattern matches all that `name`, which may hold wildcards too, could match.
    pub fn covers(&self, kind: &str, name: &str) -> bool {
        self.0.iter().any(|all| match kind {
            "queue" => all.queues.matching(name).next().is_some(),
            "topic" => all.topics.matching(name).next().is_some(),
            _ => false,
        })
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
