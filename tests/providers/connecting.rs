//! Hosts, logins and TLS.

use crate::provider::{self, fact, gateway_at};
use crate::support::*;

async fn assert_works(gateway: &Gateway) {
    let queue = gateway.queue();
    queue.send("hello").await.ok();
    queue.receive().await.carries("hello");
}

async fn assert_unavailable(gateway: &Gateway, cause: &str) {
    gateway.get("/readyz").await.is(503);
    gateway.queue().send("hello").await.problem("broker-unavailable").naming(cause);
}

#[tokio::test]
async fn the_first_host_that_answers_is_used() {
    // Bound but not listening, so it is ours and refuses connections.
    let dead = tokio::net::TcpSocket::new_v4().unwrap();
    dead.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = fact("url").replace('@', &format!("@{},", dead.local_addr().unwrap()));
    assert_works(&gateway_at(&url, "").await).await;
}

#[tokio::test]
async fn a_wrong_password_is_explained_and_never_shown() {
    let gateway = gateway_at(&fact("url").replace(":guest@", ":hunter2@"), "").await;
    assert_unavailable(&gateway, "password").await;
    let said = gateway.queue().send("hello").await.text() + &gateway.log();
    assert!(!said.contains("hunter2"), "{said}");
}

#[tokio::test]
async fn tls_needs_a_trusted_certificate_for_the_hosts_name() {
    if !provider::is("artemis") {
        return; // The only one that the script gives a TLS port. Our side is the same for all.
    }
    let as_on_windows = provider::path("ca-windows.pem");
    let pem = format!("\u{feff}{}", fact("ca.pem").replace('\n', "\r\n"));
    std::fs::write(&as_on_windows, pem).unwrap();
    let (url, trusting) = (fact("tls-url"), format!("ca-file = {as_on_windows:?}"));
    assert_works(&gateway_at(&url, &trusting).await).await;
    assert_unavailable(&gateway_at(&url, "").await, "certificate").await;
    let by_number = url.replace("localhost", "127.0.0.1");
    assert_unavailable(&gateway_at(&by_number, &trusting).await, "certificate").await;
}
