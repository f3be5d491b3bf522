//! The broker that `providers/broker.sh` has started.

use std::path::PathBuf;

use tokio::process::Command;

use crate::support::{Gateway, Launch, eventually};

pub fn path(name: &str) -> PathBuf {
    let directory = std::env::var_os("JMSGATE_TEST_BROKER_DIR");
    PathBuf::from(directory.expect("run these with providers/test.sh")).join(name)
}

/// One of the facts that the script leaves in the broker's directory.
pub fn fact(name: &str) -> String {
    std::fs::read_to_string(path(name)).expect("read the broker's state").trim().to_owned()
}

pub fn is(broker: &str) -> bool {
    fact("broker") == broker
}

/// `kill` or `restart`.
pub async fn control(action: &str) {
    control_node(action, "").await;
}

/// With no `node`, all of them.
pub async fn control_node(action: &str, node: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/providers/broker.sh");
    let status = Command::new(script).arg(action).arg(path("")).arg(node).status().await;
    assert!(status.expect("run broker.sh").success());
}

pub async fn gateway_at(url: &str, config: &str) -> Gateway {
    Gateway::launch(Launch::configured(config).args(["--broker", url])).await
}

pub async fn until_readiness_is(gateway: &Gateway, status: u16) {
    let what = format!("/readyz is {status}");
    eventually(&what, async || gateway.get("/readyz").await.status == status).await;
}
