//! What clients were told before a crash, checked against what is there after it.

use std::collections::HashSet;

/// One request that changes the broker, by the labels of the messages that it concerns.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub sends: Vec<u64>,
    pub acks: Vec<u64>,
}

#[derive(Default)]
pub struct Ledger {
    labels: u64,
    /// Known to have been stored: answered for, or seen since.
    stored: HashSet<u64>,
    acked: HashSet<u64>,
    /// Cut off by the crash, so each may have happened, but only as a whole.
    unanswered: Vec<Change>,
}

/// A body that tells its label and shows any damage. Sizes vary, up to several sectors.
pub fn body(label: u64) -> String {
    format!("{label} ").repeat(fastrand::Rng::with_seed(label).usize(1..400))
}

impl Ledger {
    pub fn new_labels(&mut self, count: u64) -> Vec<u64> {
        self.labels += count;
        (self.labels - count..self.labels).collect()
    }

    pub fn acks(&self) -> usize {
        self.acked.len()
    }

    pub fn backlog(&self) -> usize {
        self.stored.len() - self.acked.len()
    }

    pub fn answered(&mut self, change: Change) {
        self.stored.extend(change.sends);
        self.acked.extend(change.acks);
    }

    pub fn unanswered(&mut self, change: Change) {
        self.unanswered.push(change);
    }

    /// Notes a message that the gateway showed or delivered, and returns its label.
    pub fn saw(&mut self, text: &str) -> u64 {
        let label = text.split(' ').next().and_then(|label| label.parse().ok()).expect("a label");
        assert!(label < self.labels && text == body(label), "message {label} is damaged: {text}");
        assert!(!self.acked.contains(&label), "message {label} returned after its ack");
        self.stored.insert(label);
        label
    }

    /// `bodies` is all that the broker holds after a restart.
    pub fn audit(&mut self, bodies: &[String]) {
        let present: HashSet<u64> = bodies.iter().map(|text| self.saw(text)).collect();
        assert_eq!(present.len(), bodies.len(), "a message is there twice");
        for change in std::mem::take(&mut self.unanswered) {
            let sent = change.sends.iter().map(|label| self.stored.contains(label));
            let acked = change.acks.iter().map(|label| !present.contains(label));
            let parts: Vec<bool> = sent.chain(acked).collect();
            if parts.contains(&true) {
                // Acks alone are settled one by one, so they may be split.
                let whole = change.sends.is_empty() || !parts.contains(&false);
                assert!(whole, "only part of {change:?} happened: {parts:?}");
                self.acked.extend(change.acks.iter().filter(|label| !present.contains(label)));
            }
        }
        let owed = self.stored.difference(&self.acked);
        let lost: Vec<_> = owed.filter(|label| !present.contains(label)).collect();
        assert!(lost.is_empty(), "messages {lost:?} are lost");
    }
}
