//! Messages from, and for, other AMQP clients.

use fe2o3_amqp::types::messaging::{Message, Properties, Source, Target, TerminusExpiryPolicy};
use fe2o3_amqp::types::primitives::Value as Item;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};

use crate::provider::{self, fact, gateway_at};
use crate::support::*;

async fn produce(queue: &Destination, messages: Vec<(Properties, Item)>) -> anyhow::Result<()> {
    let prefix = if provider::is("rabbitmq") { "/queues/" } else { "" };
    let address = format!("{prefix}{}", queue.name());
    let target = Target::builder().address(address).capabilities(vec!["queue".into()]).build();
    let mut connection = Connection::open(unique_name(), fact("url").as_str()).await?;
    let mut session = Session::begin(&mut connection).await?;
    let mut sender = Sender::builder().name("s").target(target).attach(&mut session).await?;
    for (properties, body) in messages {
        let message = Message::builder().properties(properties).value(body).build();
        assert!(sender.send(message).await?.is_accepted());
    }
    Ok(connection.close().await?)
}

#[tokio::test]
async fn a_message_with_no_jms_form_is_neither_lost_nor_in_the_way() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue().primed().await;
    let id = |id: &str| Properties::builder().message_id(id.to_owned()).build();
    let messages = vec![
        (id("ID:odd"), Item::Int(0x0102_0304)),
        (id("ID:\"é\""), Item::String("plain".into())),
    ];
    produce(&queue, messages).await.unwrap();

    let odd = queue.lease().await.ok().has("Content-Type", "application/x-amqp-message");
    assert!(odd.body.ends_with(&[0x71, 1, 2, 3, 4]), "{odd:?}");
    let plain = queue.receive().with("max", 1).await.messages();
    assert_includes(&plain[0], json!({ "id": "ID:\"é\"", "body": "plain", "messageType": "text" }));
    gateway.settle("reject", &odd.receipt()).await.no_content();
    let dead = queue.dead_letters().poll().await.ok().has("JMS-Message-Id", &odd.id());
    assert!(dead.body.ends_with(&[0x71, 1, 2, 3, 4]), "{dead:?}");
}

#[tokio::test]
async fn another_clients_temporary_queue_takes_replies_until_it_ends() -> anyhow::Result<()> {
    let gateway = Gateway::start().await;
    let queue = gateway.queue().primed().await;
    let mut connection = Connection::open(unique_name(), fact("url").as_str()).await?;
    let mut session = Session::begin(&mut connection).await?;
    let source = Source::builder().dynamic(true).capabilities(vec!["temporary-queue".into()]);
    let source = source.expiry_policy(TerminusExpiryPolicy::LinkDetach).build();
    let mut replies = Receiver::builder().name("r").source(source).attach(&mut session).await?;
    let address = replies.source().as_ref().and_then(|source| source.address.clone()).unwrap();
    let request = Properties::builder().reply_to(address).build();
    produce(&queue, vec![(request, Item::String("question".into()))]).await?;

    let inbox = queue.receive().await.carries("question").header("JMS-Reply-To");
    for text in ["first", "second"] {
        gateway.at(&inbox).send(text).await.ok();
        assert_eq!(replies.recv::<String>().await?.body(), text);
    }
    replies.close().await?;
    session.end().await?;
    connection.close().await?;
    gateway.until_gone(&inbox).await;
    Ok(())
}

#[tokio::test]
async fn a_sender_cannot_give_orders_to_the_broker_or_objects_to_java() {
    let gateway = gateway_at(&fact("url"), "").await;
    let queue = gateway.queue();
    for name in ["_AMQ_OperationName", "AMQ_SCHEDULED_REPEAT"] {
        queue
            .send("x")
            .with(&format!("property.{name}"), 1)
            .await
            .problem("bad-option")
            .naming(name);
    }
    let object = queue.send("x").content_type("application/x-java-serialized-object");
    object.await.problem("unsupported-media-type").naming("allow-object-messages");
    queue.assert_nothing_ready().await;
}
