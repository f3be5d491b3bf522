//! Messages from, and for, other AMQP clients.

use fe2o3_amqp::types::messaging::{Message, Properties, Target};
use fe2o3_amqp::types::primitives::Value as Item;
use fe2o3_amqp::{Connection, Sender, Session};

use crate::provider::{self, fact, gateway_at};
use crate::support::*;

async fn produce(queue: &Destination, messages: Vec<(&str, Item)>) -> anyhow::Result<()> {
    let prefix = if provider::is("rabbitmq") { "/queues/" } else { "" };
    let address = format!("{prefix}{}", queue.name());
    let target = Target::builder().address(address).capabilities(vec!["queue".into()]).build();
    let mut connection = Connection::open(unique_name(), fact("url").as_str()).await?;
    let mut session = Session::begin(&mut connection).await?;
    let mut sender = Sender::builder().name("s").target(target).attach(&mut session).await?;
    for (id, body) in messages {
        let properties = Properties::builder().message_id(id.to_owned()).build();
        let message = Message::builder().properties(properties).value(body).build();
        assert!(sender.send(message).await?.is_accepted());
    }
    Ok(connection.close().await?)
}

#[tokio::test]
async fn a_message_with_no_jms_form_is_neither_lost_nor_in_the_way() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue().primed().await;
    let messages =
        vec![("ID:odd", Item::Int(0x0102_0304)), ("ID:\"é\"", Item::String("plain".into()))];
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
