//! Descriptions: what the broker counts, corrected by what this gateway holds.

use std::collections::BTreeMap;

use super::Shared;
use super::dialect::{Node, Product};
use super::feed::State;
use super::management::{artemis, rabbitmq};
use super::peer::Peer;
use crate::broker::{Depth, Description, List, MessageState, Page, Totals};
use crate::error::{Error, Kind, Result};
use crate::message::Source;

pub fn not_found(source: &Source) -> Error {
    Kind::NotFound.because(format!("{source} does not exist; check its name, or send to it first"))
}

pub fn entrance(peer: &Peer, source: &Source, feature: &str) -> Result<Node> {
    peer.dialect.entrance(source).ok_or_else(|| {
        Kind::UnsupportedByBroker.because(format!(
            "{} has {feature:?} only for a queue, not for {source}",
            peer.dialect.name
        ))
    })
}

impl Shared {
    /// How many messages `source` holds, if the broker can say. Refuses what can hold none.
    pub async fn size(&self, peer: &Peer, source: &Source) -> Result<Option<u64>> {
        match source {
            Source::Topic(_) => Err(Kind::BadOption.because(
                "a topic holds no messages; name one of its subscriptions with ?subscription=",
            )),
            _ if !peer.dialect.has("describe") => Ok(None),
            _ => Ok(Some(messages(&self.describe(source).await?))),
        }
    }

    pub async fn describe(&self, source: &Source) -> Result<Description> {
        let peer = self.peer_for(source).await?;
        peer.dialect.require("describe")?;
        let described = async {
            match (source, peer.dialect.product) {
                (Source::Inbox(_), _) => Err(peer.dialect.lacks("describe")),
                (Source::Topic(topics), Product::Artemis) => {
                    let address = peer.dialect.wildcards(topics);
                    if !artemis::is_topic(&peer, &address).await? {
                        return Err(not_found(source));
                    }
                    let queues = artemis::queues(&peer, "address", "EQUALS", &address).await?;
                    let topic = self.arrange(queues).await.remove(source);
                    Ok(topic.unwrap_or_else(|| self.blank(source)))
                }
                (_, Product::Artemis) => {
                    let queue = artemis::queue(&peer, source).await?;
                    Ok(self.described(queue.ok_or_else(|| not_found(source))?).await)
                }
                _ => {
                    let ready =
                        rabbitmq::depth(&peer, &entrance(&peer, source, "describe")?).await?;
                    let mut description = self.as_held(source).await;
                    description.depth.ready += ready;
                    Ok(description)
                }
            }
        };
        described.await.map_err(|e| if e.kind == Kind::NotFound { not_found(source) } else { e })
    }

    fn blank(&self, source: &Source) -> Description {
        Description {
            source: source.clone(),
            settings: self.config.settings(source),
            selector: None,
            depth: Depth::default(),
            totals: Totals::default(),
            subscriptions: Vec::new(),
        }
    }

    /// Counts only what this gateway holds.
    pub async fn as_held(&self, source: &Source) -> Description {
        let mut description = self.blank(source);
        let Description { depth, totals, .. } = &mut description;
        for feed in self.feeds_of(source) {
            let survey = |state: &mut State| (state.survey(), state.waiting(), state.totals);
            let Some((held, waiting, its)) = feed.ask(survey).await else { continue };
            for (_, browsed) in held {
                match browsed.state {
                    MessageState::Ready => depth.ready += 1,
                    MessageState::Delayed => depth.delayed += 1,
                    MessageState::Leased { .. } => depth.leased += 1,
                }
            }
            depth.waiting += waiting as u64;
            totals.redelivered += its.redelivered;
            totals.dead_lettered += its.dead_lettered;
        }
        description
    }

    async fn described(&self, queue: artemis::Queue) -> Description {
        let held = self.as_held(&queue.source).await;
        // To the broker, all that we hold is out with a consumer.
        let depth = Depth {
            ready: queue.depth.ready + held.depth.ready,
            delayed: queue.depth.delayed + held.depth.delayed,
            leased: queue.depth.leased.saturating_sub(held.depth.ready + held.depth.delayed),
            ..held.depth
        };
        let Totals { redelivered, dead_lettered, .. } = held.totals;
        let totals = Totals { redelivered, dead_lettered, ..queue.totals };
        Description { selector: queue.selector, depth, totals, ..held }
    }

    /// Puts subscriptions under their topics.
    async fn arrange(&self, mut queues: Vec<artemis::Queue>) -> BTreeMap<Source, Description> {
        queues.sort_by(|a, b| a.source.cmp(&b.source));
        let mut all = BTreeMap::new();
        for queue in queues {
            let description = self.described(queue).await;
            if let Source::Subscription(topics, _) = &description.source {
                let topic = all.entry(Source::Topic(topics.clone()));
                topic.or_insert_with_key(|topic| self.blank(topic)).subscriptions.push(description);
            } else {
                all.insert(description.source.clone(), description);
            }
        }
        all
    }

    pub async fn list(&self, list: List) -> Result<Page<Description>> {
        let peer = self.pool.peer().await?;
        peer.dialect.require("list")?;
        let name = list.prefix.split_once('/').map_or("", |(_, name)| name);
        let name = name.split('>').next().unwrap_or_default();
        let mut queues = artemis::queues(&peer, "address", "CONTAINS", name).await?;
        queues.retain(|queue| {
            let address = queue.source.to_plain();
            address.starts_with(&list.prefix)
                && self.mapping(peer.dialect).check(&queue.source).is_ok()
                && list.after.as_ref().is_none_or(|last| address > *last)
        });
        let mut all = self.arrange(queues).await.into_values();
        let items: Vec<_> = all.by_ref().take(list.max).collect();
        let next = all.next().and(items.last()).map(|last| last.source.to_plain());
        Ok(Page { items, next })
    }
}

pub fn messages(description: &Description) -> u64 {
    let Depth { ready, leased, delayed, .. } = description.depth;
    ready + leased + delayed
}
