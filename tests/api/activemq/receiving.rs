use std::time::Instant;

use super::*;

#[tokio::test]
async fn get_and_delete_each_remove_one_message() {
    let gateway = start().await;
    let queue = gateway.queue();
    let id = queue.send("one").await.ok().id();
    queue.fill(&["<two/>", "3", "4"]).await;
    let first = get(&gateway, &queue).await.carries("one").has("id", &id);
    let first = first.has("destination", &format!("queue://{}", queue.name()));
    first.has("Content-Type", "text/plain;charset=UTF-8").has("Content-Security-Policy", "sandbox");
    let xml = "application/xml;charset=UTF-8";
    request(&gateway, Method::DELETE, &queue).await.carries("<two/>").has("Content-Type", xml);
    get(&gateway, &queue).with("json", true).await.has("Content-Type", "application/json");
    get(&gateway, &queue).with("xml", true).await.has("Content-Type", xml);

    let began = Instant::now();
    let empty = get(&gateway, &queue).with("readTimeout", 200).await;
    empty.no_content().has("Cache-Control", "no-store");
    assert_waited(began, 200);
}

#[tokio::test]
async fn the_selector_header_picks_a_message() {
    let gateway = Gateway::embedded("activemq-api = true").await;
    let queue = gateway.queue();
    for form in ["body=a&share=5%25", "body=b&share=%2541"] {
        post(&gateway, &queue, form).await.ok();
    }
    get(&gateway, &queue).header("selector", "share = '%41'").await.carries("b");
    get(&gateway, &queue).header("selector", "share =").await.problem("bad-selector");
}

#[tokio::test]
async fn a_property_is_a_header_only_where_that_is_safe() {
    let gateway = start().await;
    let queue = gateway.queue();
    let unsafe_ones = json!({
        "Set-Cookie": "a=b", "X-Accel-Redirect": "/", "Refresh": "0", "LOCATION": "/", "id": "x",
        "Transfer-Encoding": "chunked", "lines": "a\r\nb: c", "wide": "日本", "a b": "c", "N": "7",
    });
    let text = unsafe_ones.to_string().replacen('{', r#"{"n":5,"rate":2.0,"name":"José","#, 1);
    let id = queue.send("x").with("properties", text).await.ok().id();

    let mut message = get(&gateway, &queue).await.carries("x").has("id", &id);
    assert_eq!(message.properties(), unsafe_ones);
    assert_eq!(message.headers["name"].as_bytes(), b"Jos\xe9");
    for name in ["Set-Cookie", "X-Accel-Redirect", "Refresh", "Location", "lines", "wide"] {
        message = message.lacks(name);
    }
    message.has("n", "5").has("rate", "2.0");

    queue.send("x").with("property.long", "y".repeat(4 * KIB)).await.ok();
    let envelope = get(&gateway, &queue).await.ok().lacks("long").json();
    assert_eq!(envelope["properties"]["long"], "y".repeat(4 * KIB));
}

#[tokio::test]
async fn a_response_dropped_partway_costs_no_message() {
    let gateway = start().await;
    let body = noise(2 * MIB);
    for destination in [gateway.queue().primed().await, gateway.topic()] {
        poll(&gateway, &destination).with("clientId", "c").await.no_content();
        destination.produce().body(&body).await.ok();
        let receive = get(&gateway, &destination).with("clientId", "c");
        let mut connection = receive.clone().open().await;
        assert!(connection.head().await.starts_with("HTTP/1.1 200"));
        connection.read(MIB).await;
        drop(connection);
        receive.await.carries(&body).has("JMS-Delivery-Count", "1");
        poll(&gateway, &destination).with("clientId", "c").await.no_content();
    }
}

#[tokio::test]
async fn a_topic_consumer_misses_nothing_between_polls_until_it_leaves() {
    let gateway = start().await;
    let topic = gateway.topic();
    let [a, b] = ["a", "b"].map(|id| get(&gateway, &topic).with("clientId", id));
    let at_once = |request: &Request| request.clone().with("readTimeout", 0);
    at_once(&a).await.no_content();
    at_once(&b).await.no_content();
    topic.fill(&["1", "2", "3"]).await;
    for (client, body) in [(&a, "1"), (&a, "2"), (&b, "1"), (&a, "3")] {
        client.clone().await.carries(body).lacks("Set-Cookie");
    }

    b.clone().with("oneShot", true).await.carries("2");
    at_once(&b).await.no_content();
    topic.send("4").await.ok();
    b.clone().await.carries("4");
    post(&gateway, &topic, "")
        .with("clientId", "a")
        .with("action", "unsubscribe")
        .await
        .carries("");
    at_once(&a).await.no_content();
    at_once(&b).await.no_content();
}

#[tokio::test]
async fn a_cookie_stands_in_for_a_client_id() {
    let gateway = start().await;
    let topic = gateway.topic();
    let set = poll(&gateway, &topic).await.no_content().header("Set-Cookie");
    let cookie = format!("other=1; {}", set.split(';').next().expect("a cookie"));
    topic.fill(&["1", "2"]).await;
    for body in ["1", "2"] {
        get(&gateway, &topic).header("Cookie", &cookie).await.carries(body);
    }
    poll(&gateway, &topic).await.no_content();
}

#[tokio::test]
async fn polls_that_overlap_share_the_messages() {
    let gateway = start().await;
    let topic = gateway.topic();
    poll(&gateway, &topic).with("clientId", "c").await.no_content();
    let polls = [(); 2].map(|()| get(&gateway, &topic).with("clientId", "c").spawn());
    topic.fill(&["1", "2"]).await;
    let mut bodies = Vec::new();
    for poll in polls {
        bodies.push(poll.await.expect("an answer").text());
    }
    bodies.sort();
    assert_eq!(bodies, ["1", "2"]);
}

#[tokio::test]
async fn a_consumer_that_fell_behind_is_told_once() {
    let gateway = Gateway::embedded("activemq-api = true\n[limits]\ntopics-memory = '64KiB'").await;
    let topic = gateway.topic();
    let next = poll(&gateway, &topic).with("clientId", "c");
    next.clone().await.no_content();
    for letter in ["a", "b", "c", "d"] {
        topic.send(letter.repeat(40 * KIB)).await.ok();
    }
    next.clone().await.problem("cursor-expired");
    next.await.ok();
}
