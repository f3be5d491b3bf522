//! Inboxes: who may read one, and when it ends. The broker holds their messages and their budget.

use std::sync::{Arc, Weak};
use std::time::Duration;

use constant_time_eq::constant_time_eq;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::Gateway;
use super::access::Caller;
use crate::broker::{Guard, Temporary, TemporaryKind};
use crate::error::{Error, Kind, Result};
use crate::message::{Address, MessageId, Name, Source};
use crate::wire::documents::NewInbox;
use crate::wire::options::Options;

pub(super) const DEFAULT_IDLE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Default)]
pub(super) struct Inboxes(Arc<Mutex<Register>>);

#[derive(Default)]
struct Register {
    by_id: HashMap<Name, Inbox>,
    by_request: HashMap<MessageId, Name>,
}

struct Inbox {
    /// A blocking request's inbox has none, so nobody else can read it.
    key: Option<String>,
    /// The request that it was created for.
    request: Option<MessageId>,
    visitors: usize,
    last_visit: Instant,
    _in_broker: Guard,
    _timer: Option<AbortOnDropHandle<()>>,
}

/// While it lives, its inbox is not idle.
pub struct Visit {
    inboxes: Inboxes,
    id: Name,
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let Some(inbox) = self.inboxes.0.lock().by_id.get_mut(&self.id) {
            inbox.visitors -= 1;
            inbox.last_visit = Instant::now();
        }
    }
}

/// An inbox with no key, which ends when this is dropped.
pub(super) struct Private {
    inboxes: Inboxes,
    pub id: Name,
}

impl Drop for Private {
    fn drop(&mut self) {
        self.inboxes.close(&self.id);
    }
}

impl Inboxes {
    pub fn open_private(&self, Temporary { id, guard }: Temporary) -> Private {
        self.0.lock().by_id.insert(id.clone(), Inbox::new(guard));
        Private { inboxes: self.clone(), id }
    }

    /// Returns its key.
    pub fn open(
        &self,
        Temporary { id, guard }: Temporary,
        idle: Duration,
        request: Option<MessageId>,
    ) -> Result<String> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|error| Kind::BrokerUnavailable.because(error.to_string()))?;
        let key = format!("{:032x}", u128::from_le_bytes(random));
        // Locked first, so that the timer cannot look for the inbox too early.
        let mut register = self.0.lock();
        let timer = tokio::spawn(end_when_idle(Arc::downgrade(&self.0), id.clone(), idle));
        let _timer = Some(AbortOnDropHandle::new(timer));
        if let Some(request) = request {
            // Where a key makes the id, a retry has the same one, and must not displace the first.
            register.by_request.entry(request).or_insert_with(|| id.clone());
        }
        let inbox = Inbox { key: Some(key.clone()), request, _timer, ..Inbox::new(guard) };
        register.by_id.insert(id, inbox);
        Ok(key)
    }

    /// The request has turned out to be no retry, so this is its inbox.
    pub fn confirm(&self, request: MessageId, id: Name) {
        self.0.lock().by_request.insert(request, id);
    }

    /// The id and key of the inbox that was created for a request, unless it has ended.
    pub fn of_request(&self, request: MessageId) -> Option<(Name, String)> {
        let register = self.0.lock();
        let id = register.by_request.get(&request)?;
        Some((id.clone(), register.by_id.get(id)?.key.clone()?))
    }

    /// An inbox needs its key, and nothing else takes one.
    pub fn check_key(&self, source: &Source, given: Option<&str>) -> Result<()> {
        let Source::Inbox(id) = source else {
            let why = || format!("key: only an inbox has one; leave it out for {source}");
            return given.map_or(Ok(()), |_| Err(Kind::BadOption.because(why())));
        };
        let register = self.0.lock();
        let inbox = register.by_id.get(id).ok_or_else(|| gone(source))?;
        match inbox.key.as_ref().zip(given) {
            Some((key, given)) if constant_time_eq(key.as_bytes(), given.as_bytes()) => Ok(()),
            _ => Err(Kind::Forbidden.because(format!(
                "the key of {source} is missing or wrong; give the key that came with its address"
            ))),
        }
    }

    /// None unless `source` is an open inbox.
    pub fn visit(&self, source: &Source) -> Option<Visit> {
        let Source::Inbox(id) = source else { return None };
        self.0.lock().by_id.get_mut(id)?.visitors += 1;
        Some(Visit { inboxes: self.clone(), id: id.clone() })
    }

    pub fn close(&self, id: &Name) {
        // The broker is told after the lock has been let go.
        let _ended = self.0.lock().remove(id);
    }
}

impl Inbox {
    fn new(_in_broker: Guard) -> Self {
        let last_visit = Instant::now();
        Self { key: None, request: None, visitors: 0, last_visit, _in_broker, _timer: None }
    }
}

impl Register {
    fn remove(&mut self, id: &Name) -> Option<Inbox> {
        let inbox = self.by_id.remove(id)?;
        if let Some(request) = &inbox.request
            && self.by_request.get(request) == Some(id)
        {
            self.by_request.remove(request);
        }
        Some(inbox)
    }
}

async fn end_when_idle(register: Weak<Mutex<Register>>, id: Name, idle: Duration) {
    let mut left = idle;
    let _ended = loop {
        sleep(left).await;
        let Some(register) = register.upgrade() else { return };
        let mut register = register.lock();
        left = match register.by_id.get(&id) {
            Some(Inbox { visitors: 0, last_visit, .. }) => {
                idle.saturating_sub(last_visit.elapsed())
            }
            Some(_) => idle,
            None => return,
        };
        if left.is_zero() {
            break register.remove(&id);
        }
    };
}

fn gone(inbox: &Source) -> Error {
    Kind::InboxGone
        .because(format!("{inbox} has ended or never existed; create another with POST /jms/inbox"))
}

impl Gateway {
    pub async fn create_inbox(&self, caller: &Caller, options: &Options) -> Result<NewInbox> {
        let kind = options.kind.unwrap_or(TemporaryKind::Queue);
        let temporary = self.broker.temporary(kind, self.mark, caller.name()).await?;
        let address = Address::Inbox(temporary.id.clone()).to_plain();
        let key = self.inboxes.open(temporary, options.idle.unwrap_or(DEFAULT_IDLE), None)?;
        Ok(NewInbox { address, key })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: Duration = Duration::from_secs(60);

    fn temporary(guard: &Arc<()>) -> Temporary {
        Temporary { id: Name::trusted("id"), guard: Box::new(guard.clone()) }
    }

    #[track_caller]
    fn assert_nothing_is_left(inboxes: &Inboxes, guard: &Arc<()>) {
        let register = inboxes.0.lock();
        assert!(register.by_id.is_empty() && register.by_request.is_empty());
        assert_eq!(Arc::strong_count(guard), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn idle_time_counts_from_the_end_of_the_last_visit() {
        let (inboxes, guard) = (Inboxes::default(), Arc::new(()));
        let key = inboxes.open(temporary(&guard), IDLE, Some(MessageId(1))).unwrap();
        let source = Source::Inbox(Name::trusted("id"));
        let visit = inboxes.visit(&source);
        sleep(IDLE * 5 / 2).await;
        drop(visit);
        sleep(IDLE - Duration::from_secs(1)).await;
        inboxes.check_key(&source, Some(&key)).unwrap();
        sleep(Duration::from_secs(2)).await;
        assert_nothing_is_left(&inboxes, &guard);
    }

    #[test]
    fn a_private_inbox_ends_with_its_handle() {
        let (inboxes, guard) = (Inboxes::default(), Arc::new(()));
        drop(inboxes.open_private(temporary(&guard)));
        assert_nothing_is_left(&inboxes, &guard);
    }
}
