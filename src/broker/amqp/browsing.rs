//! Browsing: what this gateway holds, and then what the broker has ready.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use fe2o3_amqp::types::messaging::DistributionMode;
use foldhash::{HashMap, HashSet};
use siphasher::sip::SipHasher13;
use tokio::time::Instant;

use super::Shared;
use super::dialect::{Dialect, Product};
use super::feed::{self, State};
use super::peer::Peer;
use super::protocol::{Credit, Event, Events, Link, Terminus};
use crate::broker::{Browse, Browsed, MessageState, Page};
use crate::error::{Kind, Result};
use crate::message::{Message, Source};
use crate::selector::Selector;

const CREDIT: u32 = 64;
/// Long enough for the end of any earlier drain to have arrived.
const SECOND_LOOK: Duration = Duration::from_millis(50);
/// A browser that has come this far is kept for the next page, which would otherwise begin anew.
const DEEP: usize = 2000;
const KEPT_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 16;

/// By the request that each can go on with.
pub type Browsers = HashMap<(Source, Option<Selector>, String), Browser>;

/// A walk through one source.
pub struct Browser {
    dialect: &'static Dialect,
    /// What comes before the broker's next message.
    ahead: VecDeque<Browsed>,
    /// The keys of the messages that this gateway held when the walk began.
    held: HashSet<u64>,
    link: Link,
    events: Events,
    credit: Credit,
    seen: usize,
}

/// The last message of a page. A broker cannot resume a browse, so the next one looks for it.
#[derive(Clone, Copy)]
struct Cursor {
    key: u64,
    priority: u8,
    timestamp: u64,
}

impl Cursor {
    /// No secret goes into it, so it holds after a restart and in any gateway.
    fn at(message: &Message) -> Self {
        let mut hasher = SipHasher13::new();
        (message.id, &message.provider_id).hash(&mut hasher);
        Self { key: hasher.finish(), priority: message.priority, timestamp: message.timestamp.0 }
    }

    fn read(text: &str) -> Option<Self> {
        let mut parts = text.split('-').map(|part| u64::from_str_radix(part, 16).ok());
        let (key, priority, timestamp) = (parts.next()??, parts.next()??, parts.next()??);
        Some(Self { key, priority: priority.try_into().ok()?, timestamp })
    }

    fn text(self) -> String {
        format!("{:x}-{:x}-{:x}", self.key, self.priority, self.timestamp)
    }

    /// Whether a message would come before this one, to judge by its headers.
    fn follows(self, message: &Message) -> bool {
        (Reverse(message.priority), message.timestamp.0) < (Reverse(self.priority), self.timestamp)
    }
}

impl Shared {
    pub async fn browse(self: &Arc<Self>, browse: Browse) -> Result<Page<Browsed>> {
        let peer = self.peer_for(&browse.source).await?;
        peer.dialect.require("browse")?;
        self.size(&peer, &browse.source).await?;
        let anew = || self.browser(&peer, &browse.source);
        let Some(after) = &browse.after else {
            return self.page(anew().await?, &browse, |_| false).await;
        };
        let cursor = Cursor::read(after).ok_or_else(|| {
            Kind::BadOption.because("after: this is not a cursor; use the \"next\" of a page")
        })?;
        let request = (browse.source.clone(), browse.selector.clone(), after.clone());
        let kept = self.browsers.lock().remove(&request);
        if let Some(browser) = kept.filter(|browser| browser.link.is_attached()) {
            return self.page(browser, &browse, |_| false).await;
        }
        let mut is_found = false;
        let until_found = |message: &Message| {
            let was_found = is_found;
            is_found |= Cursor::at(message).key == cursor.key;
            !was_found
        };
        let page = self.page(anew().await?, &browse, until_found).await?;
        if is_found {
            return Ok(page);
        }
        self.page(anew().await?, &browse, |one| cursor.follows(one)).await
    }

    pub async fn holds_more_than(
        &self,
        peer: &Peer,
        source: &Source,
        count: usize,
    ) -> Result<bool> {
        let mut browser = self.browser(peer, source).await?;
        for _ in 0..=count {
            if browser.next(self, source).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn page(
        self: &Arc<Self>,
        mut browser: Browser,
        browse: &Browse,
        mut skip: impl FnMut(&Message) -> bool,
    ) -> Result<Page<Browsed>> {
        let (mut items, mut bytes) = (Vec::<Browsed>::new(), 0);
        while let Some(browsed) = browser.next(self, &browse.source).await? {
            let Browsed { message, count, .. } = &browsed;
            let is_selected =
                browse.selector.as_ref().is_none_or(|own| own.matches(message, *count));
            if !is_selected || skip(message) {
                continue;
            }
            if let Some(last) = items.last() {
                bytes += message.body.len();
                if items.len() >= browse.max_messages || bytes > browse.max_bytes {
                    let next = Cursor::at(&last.message).text();
                    browser.ahead.push_front(browsed);
                    self.keep(browser, browse, &next);
                    return Ok(Page { items, next: Some(next) });
                }
            }
            items.push(browsed);
        }
        Ok(Page { items, next: None })
    }

    fn keep(self: &Arc<Self>, browser: Browser, browse: &Browse, next: &str) {
        let mut browsers = self.browsers.lock();
        if browser.seen >= DEEP && browsers.len() < MAX_KEPT {
            let request = (browse.source.clone(), browse.selector.clone(), next.to_owned());
            browsers.insert(request.clone(), browser);
            let this = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(KEPT_FOR).await;
                this.browsers.lock().remove(&request);
            });
        }
    }

    async fn browser(&self, peer: &Peer, source: &Source) -> Result<Browser> {
        let only_queues = || {
            let why = "this broker can browse only a queue; receive with a lease instead";
            Kind::UnsupportedByBroker.because(why)
        };
        let dialect = peer.dialect;
        let node = dialect.window(source).ok_or_else(only_queues)?;
        let mut surveyed = BTreeMap::new();
        for feed in self.feeds_of(source) {
            surveyed.extend(feed.ask(State::survey).await.unwrap_or_default());
        }
        let ahead: VecDeque<_> = surveyed.into_values().collect();
        let held = ahead.iter().map(|browsed| self.key(source, &browsed.message)).collect();
        let mut copies = feed::filtered(&node, None);
        copies.distribution_mode = Some(DistributionMode::Copy);
        let mut terminus = Terminus::receiver(Some(copies));
        if dialect.product == Product::Artemis {
            terminus = terminus.presettled();
        }
        let (link, events) = Link::attach(&peer.connection, terminus).await?;
        Ok(Browser {
            dialect,
            ahead,
            held,
            link,
            events,
            credit: Credit::new(dialect.lapse),
            seen: 0,
        })
    }
}

impl Browser {
    async fn next(&mut self, shared: &Shared, source: &Source) -> Result<Option<Browsed>> {
        let Self { dialect, ahead, held, link, events, credit, seen } = self;
        if let Some(browsed) = ahead.pop_front() {
            return Ok(Some(browsed));
        }
        let mut has_paused = false;
        while *seen < dialect.browse_limit {
            if credit.has_run_dry() {
                // An end that came too soon would pass for the whole queue, so look once more.
                if *seen < CREDIT as usize || std::mem::replace(&mut has_paused, true) {
                    return Ok(None);
                }
                tokio::time::sleep(SECOND_LOOK).await;
            }
            let now = Instant::now();
            if !credit.is_draining() {
                credit.ask(link, CREDIT, true, now);
            }
            let event = match events.ready() {
                Some(event) => event,
                None => {
                    let due = credit.chase(link, now)?.unwrap_or(now);
                    let Ok(event) = tokio::time::timeout_at(due, events.next()).await else {
                        continue;
                    };
                    event
                }
            };
            credit.count(&event);
            let arrival = match event {
                Event::Message(arrival) => arrival,
                Event::Drained(_) => continue,
                Event::Ended(error) => return Err(error),
            };
            *seen += 1;
            let incoming = shared.mapping(dialect).decode(&arrival.payload, source);
            let (message, count) = (incoming.message, incoming.attempts.saturating_add(1));
            if !incoming.is_stray && !held.contains(&shared.key(source, &message)) {
                return Ok(Some(Browsed { message, count, state: MessageState::Ready }));
            }
        }
        Err(Kind::UnsupportedByBroker.because(format!(
            "this broker shows only the first {} messages of a queue; ask for fewer",
            dialect.browse_limit
        )))
    }
}
