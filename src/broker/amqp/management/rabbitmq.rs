//! RabbitMQ's management over AMQP, which mimics HTTP.

use std::time::Duration;

use fe2o3_amqp::types::messaging::{Source, Target};
use fe2o3_amqp::types::primitives::{Symbol, Value};
use tokio::time::{sleep, timeout};

use super::Pair;
use crate::broker::amqp::dialect::{Node, rabbitmq_queue_name};
use crate::broker::amqp::mapping::codec::{self, Item};
use crate::broker::amqp::mapping::sections::{Field, Sections, VALUE, find};
use crate::broker::amqp::peer::Peer;
use crate::broker::amqp::protocol::{Link, Place, Terminus, unavailable};
use crate::error::{Kind, Result};

const NODE: &str = "/management";
/// RabbitMQ writes a new queue's name down unasked within two half-second ticks.
const SAVING_TIME: Duration = Duration::from_millis(1200);
/// A scratch queue that we fail to delete ends after this long.
const SCRATCH_MILLIS: i64 = 60_000;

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
    // A request holds up its whole session, and one that is forbidden ends it.
    let attach = |terminus| Link::attach_in(&peer.connection, paired(terminus), Place::Apart);
    let (requests, _) = attach(sender).await?;
    let (replies, events) = attach(receiver).await?;
    Ok(Pair { requests, replies, events, reply_to: "$me".to_owned() })
}

/// What the broker says of a queue.
#[derive(PartialEq, Eq)]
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

fn map<'a>(pairs: impl IntoIterator<Item = (&'a str, Item<'a>)>) -> Vec<u8> {
    let mut out = Vec::new();
    codec::put_map(&mut out, pairs.into_iter().map(|(name, value)| (Item::String(name), value)));
    out
}

/// Leaves a queue that exists as it is.
async fn put_quorum_queue(peer: &Peer, queue: &Node, arguments: &[(&str, i64)]) -> Result<()> {
    let numbers = arguments.iter().map(|&(name, number)| (name, Item::Long(number)));
    let arguments = map(numbers.chain([("x-queue-type", Item::String("quorum"))]));
    let body = map([("durable", Item::Boolean(true)), ("arguments", Item::Encoded(&arguments))]);
    match request(peer, "PUT", &queue.address, Item::Encoded(&body)).await {
        Err(error) if error.kind != Kind::Conflict => Err(error),
        _ => Ok(()),
    }
}

/// A new queue is replicated, and never drops a message.
pub async fn declare_queue(peer: &Peer, queue: &Node) -> Result<()> {
    let mut unsaved = peer.management.unsaved.lock().await;
    // Noted first, in case this is cancelled.
    let before = unsaved.replace(queue.clone());
    let declared = put_quorum_queue(peer, queue, &[("x-delivery-limit", -1)]).await;
    declared.inspect_err(|_| *unsaved = before)?;
    // Declarations that wait for the lock share what follows.
    drop(unsaved);
    save_queues(peer).await;
    Ok(())
}

/// Returns once the queues that we have declared would outlive a crash of the broker.
///
/// RabbitMQ confirms sends to a quorum queue while the table that names the queue's log is still
/// in a write cache. Killed then, it comes back with an empty log and elects no leader. Declaring
/// another quorum queue looks a name up in that table, which writes the cache out.
pub async fn save_queues(peer: &Peer) {
    let mut unsaved = peer.management.unsaved.lock().await;
    let Some(queue) = &*unsaved else { return };
    // It starts as the queue does, so that the same permissions cover it.
    let name = rabbitmq_queue_name(&queue.address).unwrap_or_default();
    let scratch = peer.dialect.queue(&format!("{name}#{}", uuid::Uuid::now_v7()));
    let on_every_node = [("x-quorum-initial-group-size", 255), ("x-expires", SCRATCH_MILLIS)];
    match put_quorum_queue(peer, &scratch, &on_every_node).await {
        Ok(()) => drop(delete(peer, &scratch).await),
        Err(_) => drop(timeout(SAVING_TIME, peer.connection.ended()).await),
    }
    *unsaved = None;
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
/// it has no other consumer either. Ours take a moment to leave its count.
pub async fn is_unused(peer: &Peer, queue: &Node) -> Result<bool> {
    // A queue that is slow to answer is reported as all zeros. Counting this link shows that it did.
    let source = Source::builder().address(queue.address.as_str()).build();
    let _witness = Link::attach(&peer.connection, Terminus::receiver(Some(source))).await?;
    let unused = Counts { ready: 0, consumers: 1 };
    for pause in [0, 10, 100, 500, 2000].map(Duration::from_millis) {
        sleep(pause).await;
        if request(peer, "GET", &queue.address, Item::Null).await? == unused {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn delete(peer: &Peer, queue: &Node) -> Result<()> {
    request(peer, "DELETE", &queue.address, Item::Null).await.map(drop)
}
