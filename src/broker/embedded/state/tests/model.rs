//! A queue and its dead-letter queue as two lists, with every rule spelled out and nothing indexed.

pub const MAX_DELIVERIES: u16 = 3;
/// The pause after the second failure. It doubles with each one after that, up to eight times.
pub const BACKOFF: u64 = 40;

#[derive(Clone, Debug)]
pub struct Held {
    pub number: u32,
    pub priority: u8,
    pub group: Option<u8>,
    pub red: bool,
    pub persistent: bool,
    pub due: u64,
    pub expires: Option<u64>,
    pub deliveries: u16,
    pub lease_ends: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Ask {
    pub dead_letters: bool,
    pub red_only: bool,
    pub max: usize,
    pub lease: u64,
}

#[derive(Default)]
pub struct Model {
    pub now: u64,
    /// The queue, then its dead letters, each in the order of arrival.
    pub lists: [Vec<Held>; 2],
}

impl Model {
    pub fn in_delivery_order(&self, dead_letters: bool) -> Vec<Held> {
        let mut list = self.lists[usize::from(dead_letters)].clone();
        list.sort_by_key(|held| 9 - held.priority);
        list
    }

    fn find(&self, number: u32) -> Option<(usize, usize)> {
        (0..2).find_map(|list| {
            Some((list, self.lists[list].iter().position(|held| held.number == number)?))
        })
    }

    pub fn get(&mut self, number: u32) -> &mut Held {
        let (list, index) = self.find(number).unwrap();
        &mut self.lists[list][index]
    }

    /// The number and the delivery count of each message that `ask` gets.
    pub fn receive(&mut self, ask: Ask) -> Vec<(u32, u16)> {
        let mut got = Vec::new();
        while got.len() < ask.max {
            let list = &self.lists[usize::from(ask.dead_letters)];
            let has_turn = |held: &Held| {
                let mut group = list.iter().filter(|other| other.group == held.group);
                held.group.is_none()
                    || group.clone().all(|other| other.lease_ends.is_none())
                        && group.next().unwrap().number == held.number
            };
            let next = self.in_delivery_order(ask.dead_letters).into_iter().find(|held| {
                held.lease_ends.is_none()
                    && held.due <= self.now
                    && has_turn(held)
                    && (held.red || !ask.red_only)
            });
            let Some(Held { number, .. }) = next else { break };
            let ends = self.now + ask.lease;
            let held = self.get(number);
            (held.deliveries, held.lease_ends) = (held.deliveries + 1, Some(ends));
            got.push((number, held.deliveries));
        }
        got
    }

    pub fn remove(&mut self, number: u32) -> Held {
        let (list, index) = self.find(number).unwrap();
        self.lists[list].remove(index)
    }

    fn dead_letter(&mut self, number: u32) {
        let held = self.remove(number);
        self.lists[1].push(Held { deliveries: 0, due: 0, expires: None, lease_ends: None, ..held });
    }

    pub fn release(&mut self, number: u32, delay: Option<u64>, count: bool) {
        let (now, dead) = (self.now, self.find(number).unwrap().0 == 1);
        let held = self.get(number);
        held.lease_ends = None;
        held.deliveries -= u16::from(!count);
        let backoff =
            if count && held.deliveries > 1 { BACKOFF << (held.deliveries - 2).min(3) } else { 0 };
        held.due = now + delay.unwrap_or(backoff);
        if held.expires.is_some_and(|expires| expires <= now) {
            self.remove(number);
        } else if count && held.deliveries >= MAX_DELIVERIES && !dead {
            self.dead_letter(number);
        }
    }

    pub fn reject(&mut self, number: u32) {
        match self.find(number).unwrap().0 {
            0 => self.dead_letter(number),
            _ => self.release(number, None, true),
        }
    }

    pub fn advance(&mut self, millis: u64) {
        self.now += millis;
        let now = self.now;
        let mut leased: Vec<_> =
            [false, true].into_iter().flat_map(|dead| self.in_delivery_order(dead)).collect();
        leased.retain(|held| held.lease_ends.is_some_and(|ends| ends <= now));
        leased.sort_by_key(|held| held.lease_ends);
        for held in leased {
            self.release(held.number, None, true);
        }
        self.lists[0].retain(|held| {
            held.lease_ends.is_some() || held.expires.is_none_or(|expires| expires > now)
        });
    }

    pub fn redrive(&mut self) {
        let idle: Vec<_> = self.lists[1].extract_if(.., |held| held.lease_ends.is_none()).collect();
        self.lists[0].extend(idle.into_iter().map(|held| Held { deliveries: 0, ..held }));
    }

    pub fn purge(&mut self) {
        self.lists[0].retain(|held| held.lease_ends.is_some());
    }

    /// A crash ends every lease, with no backoff, and a restart takes a millisecond.
    pub fn crash(&mut self) {
        self.now += 1;
        for list in &mut self.lists {
            list.retain(|held| {
                held.persistent && held.expires.is_none_or(|expires| expires > self.now)
            });
            list.iter_mut().for_each(|held| held.lease_ends = None);
        }
        for held in self.lists[0].clone() {
            if held.deliveries >= MAX_DELIVERIES {
                self.dead_letter(held.number);
            }
        }
    }
}
