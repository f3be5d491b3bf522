//! Artemis's management, which takes a resource, an operation and its arguments as JSON.

use std::collections::BTreeMap;

use fe2o3_amqp::types::messaging::{self, Target, TerminusExpiryPolicy};
use serde_json::{Value, json};

use super::Pair;
use crate::broker::amqp::dialect::{
    Node, artemis_subscription, artemis_subscription_queue, from_artemis_filter,
};
use crate::broker::amqp::mapping::codec::Item;
use crate::broker::amqp::mapping::sections::{Sections, VALUE, find};
use crate::broker::amqp::peer::Peer;
use crate::broker::amqp::protocol::{Link, Terminus, unavailable};
use crate::broker::{Depth, Totals};
use crate::error::{Kind, Result};
use crate::message::{Name, Source};
use crate::selector::Selector;

pub const NODE: &str = "activemq.management";
/// The most queues that one listing reads.
const MAX_QUEUES: usize = 100_000;

pub struct Queue {
    pub source: Source,
    pub selector: Option<Selector>,
    /// Whatever is out with a consumer counts as leased.
    pub depth: Depth,
    pub totals: Totals,
}

pub(super) async fn pair(peer: &Peer) -> Result<Pair> {
    let target = Target::builder().address(NODE).build();
    let (requests, _) = Link::attach(&peer.connection, Terminus::sender(target)).await?;
    let expiry_policy = TerminusExpiryPolicy::LinkDetach;
    let source = messaging::Source { dynamic: true, expiry_policy, ..Default::default() };
    let receiver = Terminus::receiver(Some(source)).presettled();
    let (replies, events) = Link::attach(&peer.connection, receiver).await?;
    let reply_to = replies.address().unwrap_or_default().to_owned();
    Ok(Pair { requests, replies, events, reply_to })
}

async fn call(peer: &Peer, resource: &str, operation: &str, arguments: Value) -> Result<Value> {
    let arguments = arguments.to_string();
    let mut request = Sections::new();
    request.properties = vec![
        (Item::String("_AMQ_ResourceName"), Item::String(resource)),
        (Item::String("_AMQ_OperationName"), Item::String(operation)),
    ];
    request.body.push((VALUE, Item::String(&arguments)));
    let reply = super::request(peer, request).await?;
    let reply =
        Sections::read(&reply).ok_or_else(|| unavailable("the broker's reply is garbled"))?;
    let text = reply.body.first().and_then(|(_, body)| body.text()).unwrap_or_default();
    let [result] = serde_json::from_str::<[Value; 1]>(text).unwrap_or_default();
    if find(&reply.properties, "_AMQ_OperationSucceeded") == Item::Boolean(true) {
        return Ok(result);
    }
    let is_missing =
        ["Cannot find resource", "does not exist"].iter().any(|sign| text.contains(sign));
    let kind = if is_missing { Kind::NotFound } else { Kind::Conflict };
    Err(kind.because(format!("the broker says: {result}")))
}

fn queue_name(source: &Source) -> String {
    match source {
        Source::Subscription(topics, name) => artemis_subscription_queue(topics, name),
        other => other.name().to_owned(),
    }
}

/// Whether a reply address has ended. False too if we may not ask.
pub async fn has_ended(peer: &Peer, node: &Node) -> bool {
    match call(peer, &format!("address.{}", node.address), "isTemporary", json!([])).await {
        // A send that meets the end of a temporary address creates a lasting one in its place.
        Ok(is_temporary) => node.kind.is_temporary() && is_temporary == false,
        Err(error) => error.kind == Kind::NotFound,
    }
}

/// Whether a subscription has a queue of this name. If we may not ask, only ours are known.
pub async fn is_subscription(peer: &Peer, name: &str) -> bool {
    let resource = format!("queue.{name}");
    artemis_subscription(name).is_some()
        || call(peer, &resource, "getRoutingType", json!([]))
            .await
            .is_ok_and(|it| it == "MULTICAST")
}

pub async fn is_topic(peer: &Peer, address: &str) -> Result<bool> {
    let types =
        call(peer, &format!("address.{address}"), "getRoutingTypesAsJSON", json!([])).await?;
    Ok(types.as_str().is_some_and(|types| types.contains("MULTICAST")))
}

pub async fn queue(peer: &Peer, source: &Source) -> Result<Option<Queue>> {
    let found = queues(peer, "name", "EQUALS", &queue_name(source)).await?;
    Ok(found.into_iter().find(|queue| queue.source == *source))
}

/// The queues, and our subscriptions, whose `field` passes a test.
pub async fn queues(peer: &Peer, field: &str, test: &str, value: &str) -> Result<Vec<Queue>> {
    let filter = json!({ "field": field, "operation": test, "value": value }).to_string();
    let page = call(peer, "broker", "listQueues", json!([filter, 1, MAX_QUEUES])).await?;
    #[derive(serde::Deserialize)]
    struct Page {
        data: Vec<BTreeMap<String, Value>>,
    }
    let page: Page = serde_json::from_str(page.as_str().unwrap_or_default())
        .map_err(|error| unavailable(format_args!("the broker's reply is garbled ({error})")))?;
    Ok(page.data.iter().filter_map(read_queue).collect())
}

fn read_queue(row: &BTreeMap<String, Value>) -> Option<Queue> {
    let text = |name: &str| match row.get(name) {
        Some(Value::String(text)) => text.clone(),
        other => other.map(Value::to_string).unwrap_or_default(),
    };
    let count = |name| text(name).parse::<u64>().unwrap_or(0);
    let source = match (text("routingType").as_str(), text("temporary").as_str()) {
        (_, "true") => return None,
        ("ANYCAST", _) => Source::Queue(Name::of_queue(&text("name")).ok()?),
        _ => artemis_subscription(&text("name"))?,
    };
    let (leased, delayed) = (count("deliveringCount"), count("scheduledCount"));
    let ready = count("messageCount").saturating_sub(leased).saturating_sub(delayed);

    Some(Queue {
        source,
        selector: from_artemis_filter(&text("filter")),
        depth: Depth { ready, leased, delayed, ..Depth::default() },
        totals: Totals {
            sent: count("messagesAdded"),
            acked: count("messagesAcked"),
            expired: count("messagesExpired"),
            ..Totals::default()
        },
    })
}

/// Unlike one that a send creates, it is not deleted for being idle.
pub async fn declare_queue(peer: &Peer, name: &str) -> Result<()> {
    let queue = json!({
        "name": name, "address": name, "routing-type": "ANYCAST", "auto-create-address": true,
    });
    call(peer, "broker", "createQueue", json!([queue.to_string(), true])).await.map(drop)
}

/// Takes delayed messages too.
pub async fn purge(peer: &Peer, source: &Source) -> Result<u64> {
    let resource = format!("queue.{}", queue_name(source));
    Ok(call(peer, &resource, "removeAllMessages", json!([])).await?.as_u64().unwrap_or(0))
}

pub async fn delete_queue(peer: &Peer, source: &Source) -> Result<()> {
    call(peer, "broker", "destroyQueue", json!([queue_name(source), true, false])).await.map(drop)
}

/// Leaves an address that anything else is still bound to.
pub async fn delete_address(peer: &Peer, address: &str) -> Result<()> {
    call(peer, "broker", "deleteAddress", json!([address])).await.map(drop)
}
