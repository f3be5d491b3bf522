//! Jobs that the embedded broker does in many steps.

use crate::support::*;

#[tokio::test]
async fn a_long_browse_move_and_purge_are_exact_and_outlive_a_crash() {
    let mut gateway = Gateway::embedded("").await;
    let (from, to) = (gateway.queue(), gateway.queue());
    let all: Vec<_> = (0..3000).map(|number| number.to_string()).collect();
    let envelope = |(n, body)| json!({ "body": body, "properties": { "n": n } });
    from.send_batch(all.iter().enumerate().map(envelope).collect()).await.counts(3000);
    gateway.restart().await;
    assert_eq!(bodies(&from.browse_all().await), all);

    from.move_messages().with("to", &to.address).with("max", 1001).await.counts(1001);
    from.purge().with("selector", "n >= 1500").await.counts(1500);
    gateway.crash_and_restart().await;
    assert_eq!(to.drain().await, all[..1001]);
    assert_eq!(from.drain().await, all[1001..1500]);
}
