//! What a broker keeps under names of its own is out of reach of `queue/>` and `topic/>`.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use fe2o3_amqp::types::messaging::{Source, TerminusDurability};
use fe2o3_amqp::{Connection, Receiver, Session};

use crate::provider::{self, fact};
use crate::support::*;

/// An inbox's address is signed, not secret, so whoever may send to it can read this.
fn brokers_name(inbox: &Destination) -> String {
    let sealed = BASE64_URL_SAFE_NO_PAD.decode(inbox.name()).expect("base64");
    let address = String::from_utf8_lossy(&sealed[1..sealed.len() - 12]).into_owned();
    address.rsplit('/').next().expect("a name").to_owned()
}

async fn inbox(gateway: &Gateway, kind: &str) -> (Destination, Request) {
    let created = gateway.post("/jms/inbox").with("kind", kind).await.is(201).json();
    let [address, key] = ["address", "key"].map(|name| created[name].as_str().expect("a string"));
    let inbox = gateway.at(address);
    let receive = inbox.receive().with("key", key);
    (inbox, receive)
}

#[tokio::test]
async fn an_inbox_cannot_be_reached_by_the_brokers_name_for_it() {
    let gateway = Gateway::start().await;
    for kind in ["queue", "topic"] {
        let (inbox, receive) = inbox(&gateway, kind).await;
        let [queue, topic] =
            ["queue", "topic"].map(|kind| gateway.at(format!("{kind}/{}", brokers_name(&inbox))));
        let spy = topic.subscription("spy");
        spy.poll().await;
        inbox.send("secret").await.ok();
        for request in [queue.poll(), spy.poll(), queue.browse()] {
            assert!(!request.await.text().contains("secret"));
        }
        queue.purge().await;
        queue.delete().with("force", true).await;
        receive.await.carries("secret");
    }
}

#[tokio::test]
async fn a_wildcard_catches_neither_inboxes_nor_the_brokers_own_topics() {
    let gateway = Gateway::start().await;
    // Other tests publish meanwhile, so these are the narrowest patterns that would catch them.
    for pattern in ["*", "*.notifications", "*.Advisory.%3E"] {
        let topics = gateway.at(format!("topic/{pattern}"));
        let subscription = topics.subscribe(&unique_name()).await;
        let cursor = topics.poll().await.header("JMS-Cursor");
        inbox(&gateway, "topic").await.0.send("secret").await.ok();
        // The broker announces the queue, and Artemis answers through a temporary address.
        gateway.queue().primed().await.describe().await;
        let last = unique_name();
        let topic = pattern.replace('*', &last).replace("%3E", "x");
        gateway.at(format!("topic/{topic}")).send(&last).await.ok();

        for mut receive in [subscription.receive(), topics.receive().with("after", cursor)] {
            loop {
                let message = receive.clone().await.ok();
                let from = message.header("JMS-Destination");
                assert!(from.starts_with("topic/t"), "{message:?}");
                if message.text() == last {
                    break;
                } else if let Some(cursor) = message.headers.get("JMS-Cursor") {
                    receive = topics.receive().with("after", cursor.to_str().unwrap());
                }
            }
        }
        subscription.delete().with("force", true).await.no_content();
    }
}

#[tokio::test]
async fn the_brokers_own_names_are_refused_wherever_a_request_can_name_them() {
    let gateway = Gateway::start().await;
    let reserved: &[&str] = match fact("broker").as_str() {
        "artemis" => &["topic/activemq.notifications", "queue/$.artemis.internal.sf.a"],
        "activemq" => {
            &["topic/ActiveMQ.Advisory.Queue", "queue/Consumer.a.VirtualTopic.b", "queue/%20a"]
        }
        _ => &["queue/amq.gen-a"],
    };
    let queue = gateway.queue();
    queue.send("kept").await.ok();
    for address in reserved {
        let at = gateway.at(*address);
        let mut requests = vec![at.send("x"), at.poll(), at.put(json!({})), at.delete()];
        requests.push(queue.send("x").header("JMS-Reply-To", *address));
        match address.starts_with("topic/") {
            true => requests.push(at.subscription("s").poll()),
            false => requests.extend([
                at.browse(),
                at.purge(),
                queue.move_messages().header("JMS-To", *address),
            ]),
        }
        for request in requests {
            request.await.problem("bad-name").naming("allow-broker-names");
        }
    }
    queue.receive().await.carries("kept");
}

#[tokio::test]
async fn a_setting_allows_the_brokers_own_names() {
    let gateway = Gateway::with_config("allow-broker-names = true").await;
    let (to, from) = match fact("broker").as_str() {
        "activemq" => {
            let topic = format!("VirtualTopic.{}", unique_name());
            (format!("topic/{topic}"), format!("queue/Consumer.a.{topic}"))
        }
        "artemis" => [0; 2].map(|_| format!("queue/{}", uuid::Uuid::max())).into(),
        _ => return, // RabbitMQ itself declares no queue of such a name.
    };
    gateway.at(&from).assert_nothing_ready().await;
    gateway.at(to).send("through").await.ok();
    gateway.at(from).receive().await.carries("through");
}

#[tokio::test]
async fn a_subscription_cannot_be_read_as_a_queue() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let subscription = topic.subscribe("s").await;
    topic.send("published").await.ok();
    for name in ["s@{}:global", "s@{}", "subscription%23s@{}", "subscription%2523s@{}"] {
        let queue = gateway.at(format!("queue/{}", name.replace("{}", topic.name())));
        assert_ne!(queue.poll().await.status, 200);
    }
    subscription.receive().await.carries("published");
}

#[tokio::test]
async fn another_clients_subscription_cannot_be_read_as_a_queue() -> anyhow::Result<()> {
    if !provider::is("artemis") {
        return Ok(()); // The only one that makes a queue of it.
    }
    let (gateway, client) = (Gateway::start().await, unique_name());
    let topic = gateway.topic();
    let source = Source::builder().address(topic.name()).capabilities(vec!["topic".into()]);
    let source = source.durable(TerminusDurability::UnsettledState).build();
    let mut connection = Connection::open(client.as_str(), fact("url").as_str()).await?;
    let mut session = Session::begin(&mut connection).await?;
    let subscriber = Receiver::builder().name("s").source(source).attach(&mut session).await?;
    subscriber.detach().await.map_err(|(_, error)| error)?;
    topic.send("published").await.ok();
    gateway.at(format!("queue/{client}.s")).poll().await.problem("bad-name").naming("subscription");
    Ok(())
}

#[tokio::test]
async fn nothing_is_sent_or_moved_to_the_management_address_whatever_is_allowed() {
    if !provider::is("artemis") {
        return; // On the others it is a queue like any other.
    }
    let gateway = Gateway::with_config("allow-broker-names = true").await;
    let (queue, management) = (gateway.queue(), gateway.at("queue/activemq.management"));
    management.send("x").await.problem("bad-name");
    queue.send("kept").await.ok();
    queue.move_messages().with("to", &management.address).await.problem("bad-name");
    queue.receive().await.carries("kept");
}
