//! What clients have been told, and whether the broker's contents agree with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::broker::Commit;
use crate::message::Message;

/// A message in one destination or its dead-letter queue: the destination's index, and its id.
pub type Copy = (usize, u128);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No answer came, or the answer was that the outcome is unknown.
    Open,
    Applied,
    NotApplied,
}

pub struct Attempt {
    pub client: usize,
    pub sends: Vec<Arc<Message>>,
    pub adds: Vec<Copy>,
    pub removes: Vec<Copy>,
    pub idempotency: Option<crate::broker::Idempotency>,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Checker {
    pub attempts: Vec<Attempt>,
    /// The attempt that added each copy, and its message.
    origins: BTreeMap<Copy, (usize, Arc<Message>)>,
    removed: BTreeSet<Copy>,
    /// Handed over with no lease: the removal is not awaited, so a crash may undo it.
    pub consumed: BTreeSet<Copy>,
    /// Dead-lettered, perhaps: no longer in its first place.
    pub displaced: BTreeSet<Copy>,
}

impl Checker {
    /// `holders` gives the destinations that a message goes to.
    pub fn begin(
        &mut self,
        client: usize,
        commit: &Commit,
        removes: Vec<Copy>,
        holders: fn(&Message) -> Vec<usize>,
    ) -> usize {
        let (index, mut adds) = (self.attempts.len(), Vec::new());
        for message in &commit.sends {
            for copy in holders(message).into_iter().map(|holder| (holder, message.id.0)) {
                self.origins.insert(copy, (index, message.clone()));
                adds.push(copy);
            }
        }
        let (sends, idempotency) = (commit.sends.clone(), commit.idempotency);
        self.attempts.push(Attempt {
            client,
            sends,
            adds,
            removes,
            idempotency,
            verdict: Verdict::Open,
        });
        index
    }

    pub fn decide(&mut self, index: usize, verdict: Verdict) {
        let attempt = &mut self.attempts[index];
        assert!(
            [Verdict::Open, verdict].contains(&attempt.verdict),
            "attempt {index} was {:?}, and is {verdict:?}",
            attempt.verdict
        );
        attempt.verdict = verdict;
        if verdict == Verdict::Applied {
            self.removed.extend(&attempt.removes);
        }
    }

    /// A client or an audit has seen `found` in a destination.
    pub fn saw(&mut self, holder: usize, found: &Message) {
        let copy = (holder, found.id.0);
        let (origin, sent) =
            self.origins.get(&copy).unwrap_or_else(|| panic!("{copy:?} was invented")).clone();
        assert!(!self.removed.contains(&copy), "{copy:?} was acknowledged, and has returned");
        let content = |message: &Message| {
            (
                message.body.clone(),
                message.priority,
                message.group.clone(),
                message.properties.get("n").cloned(),
            )
        };
        assert!(content(found) == content(&sent), "{copy:?} has changed");
        self.decide(origin, Verdict::Applied);
    }

    /// Checks all that the broker holds after a restart, each destination in the order of delivery.
    pub fn audit(&mut self, contents: &[Vec<Arc<Message>>]) {
        let mut present = BTreeSet::new();
        for (holder, messages) in contents.iter().enumerate() {
            let mut last = BTreeMap::new();
            for message in messages {
                let copy = (holder, message.id.0);
                self.saw(holder, message);
                assert!(present.insert(copy), "{copy:?} is there twice");
                let sender = (self.attempts[self.origins[&copy].0].client, message.priority);
                if !self.displaced.contains(&copy) {
                    assert!(
                        last.insert(sender, message.id) < Some(message.id),
                        "{copy:?} is out of order"
                    );
                }
            }
        }
        for index in 0..self.attempts.len() {
            let Attempt { adds, removes, verdict, .. } = &self.attempts[index];
            if *verdict == Verdict::Open {
                // Had it added anything, that would have been seen by now.
                let applied = adds.is_empty() && removes.iter().all(|copy| !present.contains(copy));
                self.decide(index, if applied { Verdict::Applied } else { Verdict::NotApplied });
            }
        }
        self.removed.extend(std::mem::take(&mut self.consumed).difference(&present));
        // This also finds half a transaction: its other sends missing, or its acks applied alone.
        for (copy, (origin, _)) in &self.origins {
            let expected =
                self.attempts[*origin].verdict == Verdict::Applied && !self.removed.contains(copy);
            assert!(!expected || present.contains(copy), "{copy:?} was confirmed, and is lost");
            assert!(expected || !present.contains(copy), "{copy:?} should be gone");
        }
    }
}
