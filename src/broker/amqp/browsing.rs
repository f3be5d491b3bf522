//! Browsing: what this gateway holds, and then what the broker has ready.

use std::cmp::Reverse;

use fe2o3_amqp::types::messaging::DistributionMode;
use tokio::time::Instant;

use super::Shared;
use super::dialect::Product;
use super::feed::{self, State};
use super::peer::Peer;
use super::protocol::{Credit, Event, Link, Terminus};
use crate::broker::{Browse, Browsed, MessageState, Page};
use crate::error::{Kind, Result};
use crate::message::{Message, Source};

const CREDIT: u32 = 64;

/// The last message of a page. A broker cannot resume a browse, so the next one looks for it.
#[derive(Clone, Copy)]
struct Cursor {
    key: u64,
    priority: u8,
    timestamp: u64,
}

impl Cursor {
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
    pub async fn browse(&self, browse: Browse) -> Result<Page<Browsed>> {
        let peer = self.pool.peer().await?;
        peer.dialect.require("browse")?;

        self.size(&peer, &browse.source).await?;
        let Some(after) = &browse.after else { return self.page(&peer, &browse, |_| false).await };
        let cursor = Cursor::read(after).ok_or_else(|| {
            Kind::BadOption.because("after: this is not a cursor; use the \"next\" of a page")
        })?;
        let mut is_found = false;
        let until_found = |message: &Message| {
            let was_found = is_found;
            is_found |= self.cursor(&browse, message).key == cursor.key;
            !was_found
        };
        let page = self.page(&peer, &browse, until_found).await?;
        if is_found { Ok(page) } else { self.page(&peer, &browse, |one| cursor.follows(one)).await }
    }

    fn cursor(&self, browse: &Browse, message: &Message) -> Cursor {
        let key = self.key(&browse.source, message);
        Cursor { key, priority: message.priority, timestamp: message.timestamp.0 }
    }

    async fn page(
        &self,
        peer: &Peer,
        browse: &Browse,
        mut skip: impl FnMut(&Message) -> bool,
    ) -> Result<Page<Browsed>> {
        let (mut page, mut bytes) = (Page::<Browsed> { items: Vec::new(), next: None }, 0);
        // Returns whether there is room for more.
        let take = |browsed: Browsed| {
            let Browsed { message, count, .. } = &browsed;
            let is_selected =
                browse.selector.as_ref().is_none_or(|own| own.matches(message, *count));
            if !is_selected || skip(message) {
                return true;
            }
            if let Some(last) = page.items.last() {
                bytes += message.body.len();
                if page.items.len() >= browse.max_messages || bytes > browse.max_bytes {
                    page.next = Some(self.cursor(browse, &last.message).text());
                    return false;
                }
            }
            page.items.push(browsed);
            true
        };
        self.walk(peer, &browse.source, take).await?;
        Ok(page)
    }

    async fn walk(
        &self,
        peer: &Peer,
        source: &Source,
        mut take: impl FnMut(Browsed) -> bool,
    ) -> Result<()> {
        let only_queues = || {
            let why = "this broker can browse only a queue; receive with a lease instead";
            Kind::UnsupportedByBroker.because(why)
        };
        let node = peer.dialect.window(source).ok_or_else(only_queues)?;
        let mut held = foldhash::HashSet::default();
        for feed in self.feeds_of(source) {
            for browsed in feed.ask(State::survey).await.unwrap_or_default() {
                held.insert(self.key(source, &browsed.message));
                if !take(browsed) {
                    return Ok(());
                }
            }
        }
        let mut copies = feed::filtered(&node, None);
        copies.distribution_mode = Some(DistributionMode::Copy);
        let mut terminus = Terminus::receiver(Some(copies));
        if peer.dialect.product == Product::Artemis {
            terminus = terminus.presettled();
        }
        let (link, mut events) = Link::attach(&peer.connection, terminus, None).await?;
        let (mut credit, mut seen) = (Credit::new(peer.dialect.lapse), 0);
        while seen < peer.dialect.browse_limit {
            if credit.has_run_dry() {
                return Ok(());
            }
            let now = Instant::now();
            if !credit.is_draining() {
                credit.ask(&link, CREDIT, true, now);
            }
            let due = credit.chase(&link, now)?.unwrap_or(now);
            let Ok(event) = tokio::time::timeout_at(due, events.next()).await else { continue };
            credit.count(&event);
            let arrival = match event {
                Event::Message(arrival) => arrival,
                Event::Drained(_) => continue,
                Event::Ended(error) => return Err(error),
            };
            seen += 1;
            let incoming = self.mapping(peer.dialect).decode(&arrival.payload, source);
            let (message, count) = (incoming.message, incoming.attempts.saturating_add(1));
            let is_new = !held.contains(&self.key(source, &message));
            if is_new && !take(Browsed { message, count, state: MessageState::Ready }) {
                return Ok(());
            }
        }
        Err(Kind::UnsupportedByBroker.because(format!(
            "this broker shows only the first {} messages of a queue; ask for fewer",
            peer.dialect.browse_limit
        )))
    }
}
