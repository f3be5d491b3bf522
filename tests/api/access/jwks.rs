//! Keys that are fetched from the issuer.

use std::time::Instant;

use super::issuer::{KeyServer, Signer};
use crate::support::*;

fn keys(numbers: &[u8]) -> Value {
    let unusable = [json!({ "kty": "oct", "k": "AAAA" }), json!({ "kty": "of the future" })];
    let keys = numbers.iter().map(|&number| Signer(number).jwk());
    json!({ "keys": unusable.into_iter().chain(keys).collect::<Vec<_>>() })
}

fn config(server: &KeyServer, refresh: &str) -> String {
    format!("[jwt]\naudience = 'jmsgate'\njwks-url = '{}'\njwks-refresh = '{refresh}'", server.url)
}

async fn admits(gateway: &Gateway, jwt: &str) -> bool {
    gateway.bearing(jwt).get("/jms/capabilities").await.status == 200
}

#[tokio::test]
async fn a_new_key_is_fetched_when_it_is_first_used_but_not_for_every_stranger() {
    let (server, start) = (KeyServer::start(keys(&[1])).await, Instant::now());
    let gateway = Gateway::embedded(&config(&server, "1d")).await;
    let old = Signer(1).jwt();
    assert!(admits(&gateway, &old).await);
    server.publish(keys(&[2]));
    for stranger in 10..60 {
        assert!(!admits(&gateway, &Signer(stranger).jwt()).await);
    }
    eventually("the new key works", async || admits(&gateway, &Signer(2).jwt()).await).await;
    assert!(!admits(&gateway, &old).await);
    assert!(server.fetches() as u64 <= 1 + start.elapsed().as_secs() / 10);
}

#[tokio::test]
async fn a_withdrawn_key_stops_working_by_itself() {
    let server = KeyServer::start(keys(&[1, 2])).await;
    let gateway = Gateway::embedded(&config(&server, "100ms")).await;
    let cached = Signer(1).jwt();
    assert!(admits(&gateway, &cached).await);
    server.publish(keys(&[2]));
    eventually("the key is refused", async || !admits(&gateway, &cached).await).await;
    assert!(admits(&gateway, &Signer(2).jwt()).await);
}

#[tokio::test]
async fn the_keys_outlast_a_failing_issuer_and_a_reload() {
    let server = KeyServer::start(keys(&[1])).await;
    let config = config(&server, "100ms");
    let mut gateway = Gateway::embedded(&config).await;
    assert!(admits(&gateway, &Signer(1).jwt()).await);
    for (answer, why) in [(json!("down"), "no \"keys\""), (json!("x".repeat(2 * MIB)), "1 MiB")] {
        server.publish(answer);
        eventually("the failure is logged", async || gateway.log().contains(why)).await;
    }
    gateway.reload(&config).await;
    assert!(admits(&gateway, &Signer(1).jwt()).await);
    assert!(!gateway.log().contains("hunter2"));
}
