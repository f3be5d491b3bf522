//! Where a request is forwarded to, and on whose word.

use super::pair_with;
use crate::support::*;

/// The receipt of a gateway that advertises `endpoint`.
async fn receipt_naming(endpoint: &Endpoint, config: &str) -> String {
    let config = config.replace("127.0.0.1:0", &endpoint.address.to_string());
    Gateway::embedded(&config).await.queue().send_and_hold("a").await
}

#[tokio::test]
async fn a_url_that_another_secret_signed_is_never_called() {
    let (gateway, endpoint) = (Gateway::embedded(MEMBER).await, Endpoint::start());
    let receipt = receipt_naming(&endpoint, &MEMBER.replace("known", "unknown")).await;
    gateway.settle("ack", &receipt).await.problem("lease-lost");
    assert_eq!(
        gateway.settle_all("ack", &[receipt]).await.ok().json()["failed"][0]["code"],
        "lease-lost"
    );
    endpoint.assert_no_call();
}

#[tokio::test]
async fn what_is_not_a_gateway_is_neither_believed_nor_followed() {
    let gateway = Gateway::embedded(MEMBER).await;
    let (mut endpoint, elsewhere) = (Endpoint::start(), Endpoint::start());
    let receipt = receipt_naming(&endpoint, MEMBER).await;
    let location = format!("http://{}/", elsewhere.address);
    for status in [204, 307] {
        let asking = gateway.settle("ack", &receipt).header("Cookie", "a=b").spawn();
        let (call, responder) = endpoint.next().await;
        responder.with(status, &[("location", &location), ("jmsgate-greeting", "guess")], "");
        call.lacks("Cookie");
        asking.await.unwrap().problem("lease-lost");
    }
    elsewhere.assert_no_call();
}

#[tokio::test]
async fn a_url_that_leads_back_makes_no_loop() {
    let gateway = Gateway::embedded(MEMBER).await;
    let alias = format!("localhost:{}", gateway.address().port());
    let mistaken = Gateway::embedded(&MEMBER.replace("127.0.0.1:0", &alias)).await;
    let receipt = mistaken.queue().send_and_hold("a").await;
    gateway.settle("ack", &receipt).await.problem("lease-lost");
    assert_eq!(gateway.log().matches("answered 403").count(), 1);
}

#[tokio::test]
async fn the_callers_own_credential_goes_along() {
    let tokens = "[[token]]\nname = 'a'\nsecret = 'a'\nsend = ['queue/>']\nreceive = ['queue/>']\n\
                  [[token]]\nname = 'b'\nsecret = 'b'";
    let (owner, other) = pair_with(tokens).await;
    let queue = owner.bearing("a").queue();
    let receipt = queue.send_and_hold("a").await;
    other.settle("ack", &receipt).await.problem("unauthenticated");
    let send = other.bearing("b").at(&queue.address).send("b").with("ack", &receipt);
    send.await.problem("forbidden");
    other.bearing("a").at(&queue.address).send("c").with("ack", &receipt).await.ok();
    assert_eq!(queue.drain().await, ["c"]);
}

#[tokio::test]
async fn a_gateway_that_stands_alone_marks_nothing_and_forwards_nothing() {
    let (alone, endpoint) = (Gateway::embedded("").await, Endpoint::start());
    assert!(!alone.queue().send_and_hold("a").await.contains('.'));
    alone.settle("ack", &receipt_naming(&endpoint, MEMBER).await).await.problem("lease-lost");
    endpoint.assert_no_call();
}

#[tokio::test]
async fn half_a_cluster_configuration_is_refused() {
    const SECRET: &str = "cluster-secret = '0123456789abcdef'";
    let advertising = |config, url| Launch::configured(config).args(["--advertise", url]);
    for (launch, expected) in [
        (advertising("", "http://127.0.0.1:0"), "JMSGATE_CLUSTER_SECRET"),
        (advertising("cluster-secret = 'hunter2'", "http://127.0.0.1:0"), "shorter than 16"),
        (advertising(SECRET, "http://me:hunter2@127.0.0.1:0"), "scheme, host and port"),
        (Launch::configured(SECRET), "--advertise"),
    ] {
        let said = launch.refusal().await;
        assert!(said.contains(expected) && !said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn the_secret_is_the_same_from_the_environment_and_from_a_file() {
    let from_file = Launch::configured("cluster-secret-file = 'secret'");
    from_file.write("secret", "\u{feff}0123456789abcdef\r\n");
    let from_environment = Launch::configured("").env("JMSGATE_CLUSTER_SECRET", "0123456789abcdef");
    let [owner, other] = [from_file, from_environment]
        .map(|launch| Gateway::launch(launch.env("JMSGATE_ADVERTISE", "http://127.0.0.1:0")));
    let (owner, other) = tokio::join!(owner, other);
    other.settle("ack", &owner.queue().send_and_hold("a").await).await.no_content();
}
