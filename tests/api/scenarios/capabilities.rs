//! The manual, `/jms/capabilities` and the broker's answers agree.

use crate::support::*;

#[tokio::test]
async fn each_feature_is_listed_and_works_or_is_unlisted_and_refused_as_the_manual_says() {
    let gateway = Gateway::start().await;
    let features = documented("feature", &gateway.broker().await);
    let working = Vec::from_iter(features.iter().filter(|(_, works)| *works).map(|(name, _)| name));
    assert_eq!(gateway.get("/jms/capabilities").await.json()["features"], json!(working));
    for (name, works) in features {
        let answer = gateway.probe(name).await.await;
        if works {
            assert!((200..300).contains(&answer.status), "{name}: {answer:?}");
        } else {
            answer.problem("unsupported-by-broker");
        }
    }
}
