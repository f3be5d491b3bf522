//! Tickets, and the streams that they open.

use http::Method;

use super::issuer::{SECRET, now, shared};
use super::{root, token_with};
use crate::support::*;

async fn ticket(stream: &Destination) -> String {
    let answer = stream.request(Method::POST, "ticket").await.ok();
    answer.json()["ticket"].as_str().expect("a ticket").into()
}

fn events(stream: &Destination, ticket: &str) -> Request {
    stream.request(Method::GET, "events").with("ticket", ticket)
}

async fn open(events: Request) -> reqwest::Response {
    events.begin().await.and_then(reqwest::Response::error_for_status).expect("a stream")
}

#[tokio::test]
async fn a_ticket_opens_its_one_stream_and_nothing_else() {
    let gateway = Gateway::embedded(&root()).await;
    let (own, topic) = (gateway.bearing("root-secret").at("topic/a"), gateway.at("topic/a"));
    let (plain, subscribed) = (ticket(&own).await, ticket(&own.subscription("s")).await);
    for _reconnect in 0..2 {
        let mut stream = open(events(&topic, &plain)).await;
        own.send("news").await.ok();
        while !stream.chunk().await.unwrap().unwrap().windows(4).any(|word| word == b"news") {}
    }
    open(events(&topic.subscription("s"), &subscribed).with("lease", "1m")).await;
    for request in [
        events(&gateway.at("topic/b"), &plain),
        events(&gateway.at("topic/*"), &plain),
        events(&gateway.at("queue/a"), &plain),
        events(&topic.subscription("s"), &plain),
        events(&topic.subscription("t"), &subscribed),
        events(&topic, &plain[1..]),
        events(&topic, ""),
        events(&topic, "anonymous"),
        topic.poll().with("ticket", &plain),
        topic.request(Method::POST, "ticket").with("ticket", &plain),
        gateway.bearing(&plain).at("topic/a").poll(),
    ] {
        assert!(!request.await.problem("unauthenticated").text().contains(&plain[1..]));
    }
    assert!(!gateway.log().contains(&plain));
}

#[tokio::test]
async fn revoking_a_credential_ends_its_tickets_and_streams() {
    let mut gateway = Gateway::embedded(&(root() + &token_with("page", &["receive"]))).await;
    let (page, root_client) = (gateway.bearing("page-secret"), gateway.bearing("root-secret"));
    let queue = root_client.at("queue/q");
    queue.send("held").await.ok();
    let revoked = events(&gateway.at("topic/a"), &ticket(&page.at("topic/a")).await);
    let kept = events(&gateway.at("topic/a"), &ticket(&root_client.at("topic/a")).await);
    let leasing = page.at("queue/q").request(Method::GET, "events").with("lease", "1h");
    let streams = [open(revoked.clone()).await, open(leasing).await];
    queue.until_it_shows(json!({ "leased": 1 })).await;

    gateway.reload(&root()).await;
    for stream in streams {
        assert!(stream.text().await.unwrap().contains("unauthenticated"));
    }
    revoked.await.problem("unauthenticated");
    open(kept).await;
    queue.receive().await.carries("held");
}

#[tokio::test]
async fn a_ticket_and_its_stream_end_with_their_jwt() {
    let config = format!("[jwt]\nsecret = '{SECRET}'\naudience = 'jmsgate'\nreceive = ['topic/a']");
    let gateway = Gateway::embedded(&config).await;
    // Long enough to carry a ticket past the limit on other options.
    let jwt = shared(json!({ "exp": now() + 8, "padding": "x".repeat(5 * KIB) }));
    let stream =
        events(&gateway.at("topic/a"), &ticket(&gateway.bearing(&jwt).at("topic/a")).await);
    assert!(open(stream.clone()).await.text().await.unwrap().contains("expired"));
    stream.await.problem("unauthenticated");
}

#[tokio::test]
async fn a_page_that_uses_tickets_works_with_no_credentials_too() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    assert_eq!(open(events(&topic, &ticket(&topic).await)).await.status(), 200);
}
