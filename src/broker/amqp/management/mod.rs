//! Requests to a broker's management node, which travel as messages.

pub mod artemis;
pub mod rabbitmq;

use bytes::Bytes;
use tokio::sync::Mutex;

use super::dialect::{Node, Product};
use super::mapping::codec::Item;
use super::mapping::sections::{Field, Sections};
use super::peer::Peer;
use super::protocol::{Event, Events, Link, PATIENCE, outcome_unknown, refusal};
use crate::error::Result;

#[derive(Default)]
pub struct Management {
    /// Takes one request at a time, so the next reply is always the answer.
    pair: Mutex<Option<Pair>>,
    /// The last queue that we declared, while RabbitMQ may not have written its name down.
    unsaved: Mutex<Option<Node>>,
}

struct Pair {
    requests: Link,
    replies: Link,
    events: Events,
    reply_to: String,
}

async fn request(peer: &Peer, request: Sections<'_>) -> Result<Bytes> {
    let mut slot = peer.management.pair.lock().await;
    // If this is cancelled or fails, the pair is dropped, and a late reply goes with it.
    let kept = slot.take().filter(|pair| pair.requests.is_attached() && pair.replies.is_attached());
    let mut pair = match (kept, peer.dialect.product) {
        (Some(pair), _) => pair,
        (None, Product::RabbitMq) => rabbitmq::pair(peer).await?,
        (None, _) => artemis::pair(peer).await?,
    };
    let payload = {
        let mut request: Sections<'_> = request;
        request.set(Field::MessageId, Item::String("request"));
        request.set(Field::ReplyTo, Item::String(&pair.reply_to));
        request.write()
    };
    pair.replies.grant(1, false);
    if let Some(fe2o3_amqp::types::messaging::DeliveryState::Rejected(rejected)) =
        pair.requests.send(payload, None)?.outcome().await?
    {
        return Err(refusal(rejected.error));
    }
    match tokio::time::timeout(PATIENCE, pair.events.next()).await {
        Ok(Event::Message(reply)) => {
            *slot = Some(pair);
            Ok(reply.payload)
        }
        Ok(Event::Ended(error)) => Err(error),
        _ => Err(outcome_unknown("the broker's management did not answer")),
    }
}
