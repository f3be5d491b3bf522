//! RabbitMQ's management over AMQP, which mimics HTTP.

use std::time::Duration;

use fe2o3_amqp::types::messaging::{Source, Target};
use fe2o3_amqp::types::primitives::{Symbol, Value};

use super::Pair;
use crate::broker::amqp::dialect::{Node, rabbitmq_queue_name};
use crate::broker::amqp::mapping::codec::{self, Item};
use crate::broker::amqp::mapping::sections::{Field, Sections, VALUE, find};
use crate::broker::amqp::peer::Peer;
use crate::broker::amqp::protocol::{Link, Terminus, unavailable};
use crate::error::{Kind, Result};

const NODE: &str = "/management";

pub(super) async fn pair(peer: &Peer) -> Result<Pair> {
    let name = format!("jmsgate-management-{}", uuid::Uuid::now_v7());
    let paired = |terminus: Terminus| {
        let mut terminus = terminus.presettled();
        terminus.0.name.clone_from(&name);
        terminus.0.source = Some(Source::builder().address(NODE).build().into());
        terminus.0.target = Some(Box::new(Target::builder().address(NODE).build().into()));
        terminus.0.properties =
            Some([(Symbol::from("paired"), Value::Bool(true))].into_iter().collect());
        terminus
    };
    let (sender, receiver) = (Terminus::sender(Target::default()), Terminus::receiver(None));
    let (requests, _) = Link::attach(&peer.connection, paired(sender), None).await?;
    let (replies, events) =
        Link::attach(&peer.connection, paired(receiver), Some(&requests)).await?;
    Ok(Pair { requests, replies, events, reply_to: "$me".to_owned() })
}

/// What the broker says of a queue.
#[derive(Default, PartialEq, Eq)]
struct Counts {
    ready: u64,
    consumers: u64,
}

async fn request(peer: &Peer, method: &str, path: &str, body: Item<'_>) -> Result<Counts> {
    let mut request = Sections::new();
    request.set(Field::To, Item::String(path));
    request.set(Field::Subject, Item::String(method));
    request.body.push((VALUE, body));
    let reply = super::request(peer, request).await?;
    let reply =
        Sections::read(&reply).ok_or_else(|| unavailable("the broker's reply is garbled"))?;
    let body = reply.body.first().map_or(Item::Null, |(_, body)| *body);
    let kind = match reply.get(Field::Subject).text().unwrap_or_default() {
        status if status.starts_with('2') => {
            let fields = body.map().unwrap_or_default();
            let count = |name| {
                find(&fields, name).integer().and_then(|count| count.try_into().ok()).unwrap_or(0)
            };
            return Ok(Counts {
                ready: count("message_count"),
                consumers: count("consumer_count"),
            });
        }
        "403" => Kind::Forbidden,
        "404" => Kind::NotFound,
        "409" => Kind::Conflict,
        _ => Kind::BrokerUnavailable,
    };
    Err(kind.because(format!("the broker says: {:?}", body.text().unwrap_or_default())))
}

fn map<const N: usize>(pairs: [(&str, Item<'_>); N]) -> Vec<u8> {
    let mut out = Vec::new();
    codec::put_map(&mut out, pairs.map(|(name, value)| (Item::String(name), value)));
    out
}

/// Leaves a queue that exists as it is. A new one is replicated, and never drops a message.
pub async fn declare_queue(peer: &Peer, queue: &Node) -> Result<()> {
    let arguments =
        map([("x-queue-type", Item::String("quorum")), ("x-delivery-limit", Item::Long(-1))]);
    let body = map([("durable", Item::Boolean(true)), ("arguments", Item::Encoded(&arguments))]);
    match request(peer, "PUT", &queue.address, Item::Encoded(&body)).await {
        Err(error) if error.kind != Kind::Conflict => Err(error),
        _ => Ok(()),
    }
}

pub async fn bind(peer: &Peer, queue: &Node, topics: &str) -> Result<()> {
    let body = map([
        ("source", Item::String("amq.topic")),
        (
            "destination_queue",
            Item::String(&rabbitmq_queue_name(&queue.address).unwrap_or_default()),
        ),
        ("binding_key", Item::String(&peer.dialect.wildcards(topics))),
        ("arguments", Item::Encoded(&map([]))),
    ]);
    request(peer, "POST", "/bindings", Item::Encoded(&body)).await.map(drop)
}

/// How many messages are ready.
pub async fn depth(peer: &Peer, queue: &Node) -> Result<u64> {
    Ok(request(peer, "GET", &queue.address, Item::Null).await?.ready)
}

/// The broker doesn't say how many messages are leased, so a queue is known to be empty only when
/// it has no consumer either. Ours take a moment to leave its count.
pub async fn is_unused(peer: &Peer, queue: &Node) -> Result<bool> {
    for pause in [0, 10, 100, 500, 2000].map(Duration::from_millis) {
        tokio::time::sleep(pause).await;
        if request(peer, "GET", &queue.address, Item::Null).await? == Counts::default() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn delete(peer: &Peer, queue: &Node) -> Result<()> {
    request(peer, "DELETE", &queue.address, Item::Null).await.map(drop)
}
