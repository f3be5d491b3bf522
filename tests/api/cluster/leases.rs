//! A receipt works through any gateway.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;

use super::pair;
use crate::access::tls::{TLS, certify};
use crate::support::*;

#[tokio::test]
async fn a_lease_is_settled_through_another_gateway() {
    let (owner, other) = pair().await;
    let queue = owner.queue();
    let first = queue.send_and_hold("a").await;
    other.settle("extend", &first).await.problem("bad-option");
    other.settle("extend", &first).header("JMS-Lease", "2h").await.no_content();
    other.settle("release", &first).with("count", false).await.no_content();
    other.settle("ack", &first).await.problem("lease-lost");

    let second = queue.lease().await.carries("a").has("JMS-Delivery-Count", "1").receipt();
    other.settle("reject", &second).with("reason", "bad").await.no_content();
    let dead = queue.dead_letters().lease().await.carries("a");
    assert_eq!(dead.properties()["dlqReason"], "bad");
    other.http2().settle("ack", &dead.receipt()).await.no_content();
    owner.settle("release", &dead.receipt()).await.problem("lease-lost");
}

#[tokio::test]
async fn a_list_of_receipts_may_mix_gateways() {
    let ((one, two), mut gone) = (pair().await, Gateway::with_config(MEMBER).await);
    let mut receipts = vec!["made-up".to_owned()];
    for gateway in [&one, &two, &gone, &two, &one] {
        receipts.push(gateway.queue().send_and_hold("a").await);
    }
    gone.kill().await;
    two.settle("release", &receipts[4]).await.no_content();

    let answer = one.settle_all("ack", &receipts).await.ok().json();
    let failed = answer["failed"].as_array().unwrap();
    assert_eq!(column(failed, "code"), ["lease-lost"; 3]);
    let failed = column(failed, "receipt");
    for (index, receipt) in receipts.iter().enumerate() {
        assert_eq!(failed.contains(receipt), [0, 3, 4].contains(&index), "{index}");
        two.settle("release", receipt).await.problem("lease-lost");
    }
}

#[tokio::test]
async fn a_receive_acknowledges_there_and_receives_here() {
    let (owner, other) = pair().await;
    let (there, here) = (owner.queue(), other.queue());
    let stale = there.send_and_hold("a").await;
    owner.settle("release", &stale).await.no_content();
    let receipt = there.hold("a").await;
    here.send("b").await.ok();

    here.receive().with("ack", &stale).await.problem("lease-lost");
    here.receive().with("ack", &receipt).with("key", "k").await.problem("bad-option");
    owner.settle("extend", &receipt).with("lease", "1h").await.no_content();
    here.receive().with("ack", &receipt).await.carries("b");
    owner.settle("release", &receipt).await.problem("lease-lost");
}

#[tokio::test]
async fn a_send_with_an_ack_is_done_where_the_lease_is() {
    let (owner, other) = pair().await;
    let (from, to) = (owner.queue(), owner.queue());
    let receipt = from.send_and_hold("in").await;
    let send = to.send(gzip(b"out")).header("Content-Encoding", "gzip").header("JMS-Type", "t");
    let send = send.with("ack", &receipt).through(&other);
    let id = send.clone().await.ok().id();
    send.await.problem("lease-lost");
    to.receive().await.carries("out").has("JMS-Message-Id", &id).has("JMS-Type", "t");
    to.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_transaction_takes_the_receipts_of_one_gateway() {
    let (owner, other) = pair().await;
    let to = owner.queue();
    let theirs = owner.queue().send_and_hold("a").await;
    let ours = other.queue().send_and_hold("b").await;
    let send = json!([{ "destination": to.address, "body": "c" }]);
    let mixed = other.transaction(json!({ "send": send, "ack": [theirs, ours] })).await.is(501);
    mixed.naming("several gateways");

    other.transaction(json!({ "send": send, "ack": [theirs] })).await.counts(1);
    other.transaction(json!({ "ack": [ours] })).await.counts(0);
    assert_eq!(to.drain().await, ["c"]);
    for receipt in [theirs, ours] {
        other.settle("release", &receipt).await.problem("lease-lost");
    }
}

#[tokio::test]
async fn the_receipt_of_a_gateway_that_is_gone_is_lost() {
    let (mut owner, other) = pair().await;
    let (receipt, queue) = (owner.queue().send_and_hold("a").await, other.queue());
    other.settle("extend", &receipt).with("lease", "1h").await.no_content();
    owner.kill().await;
    for request in [
        queue.poll().with("ack", &receipt),
        queue.send("b").with("ack", &receipt),
        other.settle("ack", &receipt),
        other.settle("reply", &receipt).body("b"),
        other.transaction(json!({ "ack": [receipt] })),
    ] {
        request.await.problem("lease-lost");
    }
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_request_is_forwarded_over_tls_only_to_a_gateway_whose_certificate_is_trusted() {
    let start = async |trusted: Option<&CertificateDer<'static>>| {
        let launch = Launch::configured(&[&MEMBER.replace("http:", "https:"), TLS].concat());
        let own = certify(&launch);
        let text = BASE64_STANDARD.encode(trusted.unwrap_or(&own));
        let pem = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
        launch.write("trusted.pem", pem);
        let process = Gateway::launch(launch.env("SSL_CERT_FILE", "trusted.pem")).await;
        (process.trusting(own.clone(), "http/1.1"), own, process)
    };
    let (owner, certificate, _process) = start(None).await;
    let (other, _, _process) = start(Some(&certificate)).await;
    let (stranger, _, strangers_process) = start(None).await;

    let queue = owner.queue();
    let receipt = queue.send_and_hold("a").await;
    stranger.settle("release", &receipt).await.problem("lease-lost");
    eventually("it says why", async || strangers_process.log().contains("is not trusted")).await;
    queue.assert_nothing_ready().await;
    other.settle("release", &receipt).await.no_content();
    queue.poll().await.carries("a");
}
