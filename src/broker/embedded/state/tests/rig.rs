//! Does for the state machine what the engine, the pump and the reclaimer do, one call at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::broker::Receive;
use crate::broker::embedded::Config;
use crate::broker::embedded::record::{Location, Record};
use crate::broker::embedded::state::{Content, Effect, Grant, Now, State, Stored, WaiterId};
use crate::message::{Address, Message, MessageId, Name, Source, Timestamp};
use crate::selector::{Limits, Selector};

pub const EPOCH: u64 = 1_800_000_000_000;
const RECORDS_PER_SEGMENT: usize = 8;

pub fn queue(name: &str) -> Source {
    Source::Queue(Name::of_queue(name).unwrap())
}

pub fn selector(text: &str) -> Selector {
    Selector::parse(text, Limits::CEILING).unwrap()
}

pub fn message(number: u32, address: &str) -> Message {
    Message::new(MessageId(number.into()), Address::parse(address).unwrap(), Timestamp(EPOCH))
}

/// A receive of one message, with a lease of a second, that doesn't wait.
pub fn poll(source: &Source) -> Receive {
    Receive {
        source: source.clone(),
        selector: None,
        max_messages: 1,
        max_bytes: usize::MAX,
        lease: Some(Duration::from_secs(1)),
        wait: Duration::ZERO,
    }
}

pub struct Rig {
    pub state: State,
    pub now: Now,
    journal: BTreeMap<Location, Record>,
    written: usize,
    pub answers: BTreeMap<WaiterId, Vec<Grant>>,
    /// How many verdicts selectors have been asked for.
    pub examined: usize,
}

impl Rig {
    pub fn new() -> Self {
        let mut rig = Self {
            state: State::new(Config::default(), &[1; 16]),
            now: Now { wall: Timestamp(EPOCH), steady: 0 },
            journal: BTreeMap::new(),
            written: 0,
            answers: BTreeMap::new(),
            examined: 0,
        };
        rig.state.begin(rig.now);
        rig
    }

    pub fn send(&mut self, message: Message) {
        self.state.commit(&[Arc::new(message)], &[], false, None).unwrap();
        self.settle();
    }

    pub fn receive(&mut self, receive: &Receive) -> Vec<Grant> {
        let ticket = self.state.receive(receive).unwrap();
        self.settle();
        self.answers.remove(&ticket.waiter).unwrap()
    }

    pub fn advance(&mut self, millis: u64) {
        self.now =
            Now { wall: Timestamp(self.now.wall.0 + millis), steady: self.now.steady + millis };
        self.state.begin(self.now);
        self.state.catch_up();
        self.settle();
    }

    pub fn read(&self, stored: &Stored) -> Arc<Message> {
        match &stored.content {
            Content::Memory(message) => message.clone(),
            Content::Disk(location) => match &self.journal[location] {
                Record::Put(placed) | Record::Copy(placed) => placed.message.clone(),
                other => panic!("{other:?} is no message"),
            },
        }
    }

    pub fn number(&self, stored: &Stored) -> u32 {
        self.read(stored).id.0 as u32
    }

    /// Writes and carries out effects until nothing is left to do.
    pub fn settle(&mut self) {
        loop {
            let mut batch = std::mem::take(self.state.open_batch());
            let locations: Vec<_> =
                batch.records.iter().map(|record| self.append(record)).collect();
            self.state.written(&mut batch, &locations);
            let effects = self.state.finish();
            if effects.is_empty() && self.state.open_batch().records.is_empty() {
                return;
            }
            effects.into_iter().for_each(|effect| self.perform(effect));
        }
    }

    fn append(&mut self, record: &Record) -> Location {
        let (segment, offset) = (self.written / RECORDS_PER_SEGMENT + 1, self.written);
        let location = Location { segment: segment as u32, offset: offset as u32, len: 100 };
        self.written += 1;
        self.journal.insert(location, record.clone());
        location
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Deliver { waiter, grants } => {
                drop(self.answers.insert(waiter, grants.unwrap()))
            }
            Effect::Examine(examination) => {
                let verdict = |stored: &Stored| {
                    let count = u32::from(stored.place.deliveries) + 1;
                    Ok(examination.selector.matches(&self.read(stored), count))
                };
                let verdicts: Vec<_> = examination.messages.iter().map(verdict).collect();
                self.examined += verdicts.len();
                self.state.examined(examination, &verdicts);
            }
            Effect::Announce { .. } | Effect::LeaseEnded { .. } | Effect::Vacated => {}
        }
    }

    /// Carries forward what lives in the oldest `segments`, and forgets what is no longer needed.
    pub fn reclaim(&mut self, segments: u32) {
        let Some(oldest) = self.journal.keys().next() else { return };
        let (before, mut tenants) = (oldest.segment + segments, Vec::new());
        let mut cursor = self.state.start_search();
        while self.state.search(&mut cursor, before, 3, &mut tenants) {}
        tenants.sort();
        for sharers in tenants.chunk_by(|a, b| a.location == b.location) {
            if let Some(stored) = sharers.iter().find_map(|tenant| self.state.tenancy(tenant)) {
                self.state.carry_forward(self.read(&stored), sharers);
            }
        }
        self.settle();
        let first = self.state.first_needed_segment();
        self.journal.retain(|location, _| location.segment >= first);
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.journal.values()
    }

    /// Starts again from the journal alone.
    pub fn crash(&mut self) {
        self.state = State::new(Config::default(), &[1; 16]);
        self.advance(1);
        for (location, record) in &self.journal {
            self.state.replay(record.clone(), *location);
        }
        self.written = self.written.next_multiple_of(RECORDS_PER_SEGMENT);
        self.state.resume((self.written / RECORDS_PER_SEGMENT + 1) as u32);
        self.advance(0);
    }
}
