use super::*;

#[tokio::test]
async fn a_form_becomes_a_text_message_with_headers_and_string_properties() {
    let gateway = start().await;
    let queue = gateway.queue();
    let form = "body=a+b%26%C3%A9&JMSCorrelationID=c&JMSReplyTo=topic://r&n=5&JMSExpiration=1";
    let sent = post(&gateway, &queue, form).with("JMSType", "t").with("from", "query").await;
    let id = sent.carries("Message sent").header("messageID");
    let message = queue.receive().await.carries("a b&é").has("JMS-Message-Id", &id);
    let message = message.has("JMS-Message-Type", "text").has("JMS-Priority", "5");
    let message = message.has("JMS-Persistent", "true").lacks("JMS-Expires").has("JMS-Type", "t");
    let message = message.has("JMS-Correlation-Id", "c").has("JMS-Reply-To", "topic/r");
    assert_eq!(message.properties(), json!({ "from": "query", "n": "5" }));

    let form = "body=x&JMSPriority=9&JMSDeliveryMode=non_persistent&JMSTimeToLive=3600000";
    post(&gateway, &queue, form).with("JMSReplyTo", "r").await.ok();
    let message = queue.receive().await.has("JMS-Priority", "9").has("JMS-Persistent", "false");
    let [sent, expires] = ["JMS-Timestamp", "JMS-Expires"].map(|name| time(&message.header(name)));
    assert!((3599..=3601).contains(&expires.duration_since(sent).as_secs()));
    message.has("JMS-Reply-To", "queue/r").lacks("JMS-Properties");
}

#[tokio::test]
async fn a_body_that_is_no_form_is_the_message() {
    let gateway = start().await;
    let queue = gateway.queue();
    let cases: [(_, &[u8], _); 5] = [
        ("text/xml", b"<a>body=1</a>\r\n", "text"),
        ("application/octet-stream", b"body=1", "text"),
        (FORM, b"100% plain+text", "text"),
        (FORM, br#"{"a":"b=c"}"#, "text"),
        ("image/png", b"\x89PNG\xff", "bytes"),
    ];
    for (content_type, body, kind) in cases {
        post(&gateway, &queue, body).content_type(content_type).await.ok();
        get(&gateway, &queue).await.carries(body).has("JMS-Message-Type", kind);
    }
    let latin = format!("{FORM}; charset=ISO-8859-1");
    post(&gateway, &queue, "body=%E9").content_type(&latin).await.ok();
    get(&gateway, &queue).await.carries("é");
}

#[tokio::test]
async fn a_destination_is_named_in_any_of_activemqs_ways() {
    let gateway = start().await;
    let name = format!("{}.in", unique_name());
    let queue = gateway.at(format!("queue/{name}"));
    let subscription = gateway.at(format!("topic/{name}")).subscribe("s").await;
    let slashed = name.replace('.', "/");
    for (target, reaches) in [
        (format!("/{slashed}?type=queue"), &queue),
        (format!("?destination=queue://{name}&type=topic"), &queue),
        (format!("/other?destination={name}&type=QUEUE"), &queue),
        (format!("/{slashed}"), &subscription),
        (format!("/?destination=topic://{name}"), &subscription),
    ] {
        gateway.post(&format!("/api/message{target}")).body(&target).await.ok();
        reaches.receive().await.carries(&target);
    }
}

#[tokio::test]
async fn groups_and_delays_keep_their_meaning() {
    let gateway = Gateway::embedded("activemq-api = true").await;
    let queue = gateway.queue();
    post(&gateway, &queue, "body=later&AMQ_SCHEDULED_DELAY=3600000").await.ok();
    post(&gateway, &queue, "body=now&JMSXGroupID=g").await.ok();
    get(&gateway, &queue).await.carries("now").has("JMS-Group", "g").has("JMSXGroupID", "g");
    queue.assert_shows(json!({ "delayed": 1 })).await;
    post(&gateway, &queue, "body=x&AMQ_SCHEDULED_REPEAT=9").await.is(501);
}

#[tokio::test]
async fn a_mistake_is_named_and_sends_nothing() {
    let gateway = Gateway::with_config("activemq-api = true\n[limits]\nmessage-size = 100").await;
    let queue = gateway.queue().primed().await;
    for (form, code, named) in [
        ("body=x&JMSPriority=10", "bad-option", "JMSPriority"),
        ("body=x&JMSTimeToLive=5s", "bad-option", "JMSTimeToLive"),
        ("body=x&a=1&a=2", "bad-option", "two different values"),
        ("body=%E9", "bad-option", "charset"),
        ("body=x&destination=queue://a,b", "bad-name", "','"),
        (&format!("body={}", "%20".repeat(101)), "too-large", "message-size"),
        (&"a=1&".repeat(20_000), "too-large", "properties-size"),
    ] {
        post(&gateway, &queue, form).await.problem(code).naming(named);
    }
    gateway.post("/api/message").body("x").await.problem("bad-name").naming("destination");
    queue.assert_nothing_ready().await;
    post(&gateway, &queue, format!("body={}", "%20".repeat(100))).await.ok();
}
