//! Sends and acknowledgements that happen together or not at all.

use crate::support::*;

#[tokio::test]
async fn a_transaction_sends_and_acknowledges_across_destinations() {
    let gateway = Gateway::start().await;
    needs!(gateway, "transactions");
    let [jobs, left, right] = [(); 3].map(|()| gateway.queue());
    let receipts = [jobs.send_and_hold("1").await, jobs.send_and_hold("2").await];
    let send = json!([
        { "destination": left.address, "body": "l" },
        { "destination": right.address, "body": "r", "priority": 9 },
    ]);
    let transaction = gateway.transaction(json!({ "send": send, "ack": receipts }));
    let answer = transaction.clone().await.counts(2).json();

    let ids = [left.receive().await.carries("l").id(), right.receive().await.carries("r").id()];
    assert_eq!(answer["ids"], json!(ids));
    for receipt in receipts {
        gateway.settle("release", &receipt).await.problem("lease-lost");
    }
    transaction.await.problem("lease-lost");
    left.assert_nothing_ready().await;
}

#[tokio::test]
async fn one_bad_part_undoes_nothing_because_nothing_was_done() {
    let gateway = Gateway::start().await;
    needs!(gateway, "transactions");
    let (jobs, results) = (gateway.queue(), gateway.queue());
    let receipt = jobs.send_and_hold("job").await;
    let good = json!({ "destination": results.address, "body": "good" });
    let with = |other: Value| json!({ "send": [good, other], "ack": [receipt] });
    for (body, status) in [
        (json!({ "send": [good], "ack": [receipt, "made-up"] }), 410),
        (json!({ "send": [good], "acks": [receipt] }), 400),
        (with(json!({ "body": "to nowhere" })), 400),
        (with(json!({ "destination": "queue/a,b", "body": "x" })), 400),
        (with(json!({ "destination": results.address, "priority": 10 })), 400),
    ] {
        gateway.transaction(body).await.refused(status);
    }
    results.assert_nothing_ready().await;
    gateway.settle("release", &receipt).await.no_content();
}

#[tokio::test]
async fn a_full_destination_refuses_the_whole_transaction() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let (jobs, roomy) = (gateway.queue(), gateway.queue());
    let tight = gateway.queue().declared(json!({ "maxMessages": 1 })).await;
    let receipt = jobs.send_and_hold("job").await;
    let send = [&roomy, &tight, &tight].map(|to| json!({ "destination": to.address, "body": "x" }));
    gateway
        .transaction(json!({ "send": send, "ack": [receipt] }))
        .await
        .problem("destination-full");
    roomy.assert_nothing_ready().await;
    tight.assert_nothing_ready().await;
    gateway.settle("release", &receipt).await.no_content();
}

#[tokio::test]
async fn of_transactions_that_race_for_one_receipt_one_wins() {
    let gateway = Gateway::start().await;
    needs!(gateway, "transactions");
    let (jobs, results) = (gateway.queue(), gateway.queue());
    let send = json!([{ "destination": results.address, "body": "result" }]);
    let body = json!({ "send": send, "ack": [jobs.send_and_hold("job").await] });
    let racers = (0..8).map(|_| gateway.transaction(body.clone()).into_future());
    let mut answers = futures_util::future::join_all(racers).await;
    answers.sort_by_key(|answer| answer.status);
    answers.remove(0).counts(1);
    for loser in answers {
        loser.problem("lease-lost");
    }
    assert_eq!(results.drain().await, ["result"]);
}
