//! Rebuilding the state from the journal, by the same steps that first changed it.

use super::State;
use super::backlog::{Hold, Lease};
use super::ledger::Ledger;
use super::queue::Queue;
use crate::broker::embedded::record::{Location, Position, Record};
use crate::message::Source;

impl State {
    pub fn replay(&mut self, record: Record, location: Location) {
        match record {
            Record::Put(placed) | Record::Copy(placed) => {
                for place in &placed.places {
                    let (entry, extras) = self.index(&placed, place, location);
                    self.pass_serial(place.position.serial());
                    let (queue, ledger) = self.put_to_use(&place.source);
                    queue.remove(ledger, place.position);
                    queue.insert(ledger, place, entry, extras);
                }
            }
            Record::Remove { source, position } => {
                self.with_message(&source, position, |queue, ledger| {
                    queue.remove(ledger, position);
                })
            }
            Record::Attempt { source, position, deliveries, due } => {
                self.with_message(&source, position, |queue, ledger| {
                    if let Some(entry) = queue.backlog.entry_mut(position) {
                        entry.deliveries = deliveries;
                    }
                    queue.delay(ledger, position, due);
                });
            }
            Record::Lease { source, position, token, ends } => {
                self.pass_serial(token);
                self.with_message(&source, position, |queue, ledger| {
                    let ends = Some(ledger.to_steady(ends));
                    let lease = Lease { token, ends, settling: 0, watched: false };
                    queue.set_hold(ledger, position, Some(Hold::Leased(lease)));
                });
            }
            Record::Move { source, position, to } => {
                self.pass_serial(to.position.serial());
                self.relocate(self.id_of(&source), position, &to);
            }
            Record::Declare(declaration) => {
                self.apply_declaration(&declaration);
                self.declared(&declaration.source, location);
            }
            Record::Delete { source } => {
                self.wipe(self.id_of(&source));
                self.clear_remains(usize::MAX);
            }
            Record::Key(key) if key.expires > self.ledger.now.wall => {
                self.keys.insert(&mut self.ledger, key, Some(location));
            }
            Record::Key(_) => {}
        }
        // Nobody waits yet, so this only clears what would otherwise pile up.
        self.finish();
    }

    /// The replay is over, and the journal goes on in `segment`.
    pub fn resume(&mut self, segment: u32) {
        self.newest_segment = segment;
        // A crash ended these messages' last attempts.
        let mut exhausted = Vec::new();
        for queue in self.queues.values() {
            let entries = queue.backlog.entries_from(Position::default());
            exhausted.extend(entries.filter_map(|(position, entry)| {
                let ended = queue.is_exhausted(position, entry.deliveries)
                    && queue.backlog.hold(position).is_none();
                ended.then_some((position, queue.id))
            }));
        }
        exhausted.sort_by_key(|(position, _)| position.serial());
        for (position, queue) in exhausted {
            self.retry(queue, position, None);
        }
    }

    /// Keeps new serial numbers above a stored one, even if the clock has been set back.
    fn pass_serial(&mut self, serial: u64) {
        self.ledger.last_serial = self.ledger.last_serial.max(serial);
    }

    fn with_message(
        &mut self,
        source: &Source,
        position: Position,
        change: impl FnOnce(&mut Queue, &mut Ledger),
    ) {
        if let Ok((queue, ledger)) = self.open(self.id_of(source))
            && queue.backlog.entry(position).is_some()
        {
            change(queue, ledger);
        }
    }
}
