//! A cursor, and a ticket, work through any gateway.

use http::Method;

use super::{pair, pair_with};

#[tokio::test]
async fn a_cursor_goes_on_through_another_gateway_until_its_own_is_gone() {
    let (mut owner, other) = pair().await;
    let topic = owner.topic();
    let far = other.at(&topic.address);
    let mut cursor = topic.poll().await.no_content().header("JMS-Cursor");
    topic.fill(&["a", "b", "c"]).await;
    for (way, body) in [(&far, "a"), (&topic, "b"), (&far, "c")] {
        cursor = way.receive().with("after", cursor).await.carries(body).header("JMS-Cursor");
    }
    owner.kill().await;
    let fresh = far.poll().with("after", cursor).await.problem("cursor-expired");
    far.send("d").await.ok();
    far.receive().with("after", fresh.header("JMS-Cursor")).await.carries("d");
}

#[tokio::test]
async fn a_stream_resumes_through_another_gateway_with_its_ticket() {
    let token = "[[token]]\nname = 'a'\nsecret = 's'\nsend = ['topic/>']\nreceive = ['topic/>']";
    let (mut owner, other) = pair_with(token).await;
    let topic = owner.bearing("s").topic();
    let ticket = topic.request(Method::POST, "ticket").await.ok().json()["ticket"].take();
    let events = other.at(&topic.address).events().with("ticket", ticket.as_str().unwrap());
    let mut first = events.clone().through(&owner).stream().await;
    topic.fill(&["a", "b"]).await;
    first.carries(&["a"]).await;

    let mut resumed = events.clone().header("Last-Event-ID", &first.last_id).stream().await;
    resumed.carries(&["b"]).await;
    topic.send("c").await.ok();
    resumed.carries(&["c"]).await;

    owner.kill().await;
    events.header("Last-Event-ID", &resumed.last_id).stream().await.expect("gap").await;
}
