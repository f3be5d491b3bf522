//! TLS, with certificates that each test makes.

use http::Version;
use rustls::pki_types::CertificateDer;

use super::token;
use crate::support::*;

pub const TLS: &str = "[tls]\ncert-file = 'cert.pem'\nkey-file = 'key.pem'\n";
const HTTP1: &str = "http/1.1";

/// Writes a new certificate and its key, as an editor on Windows would save them.
pub fn certify(launch: &Launch) -> CertificateDer<'static> {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).expect("a certificate");
    for (name, pem) in
        [("cert.pem", made.cert.pem()), ("key.pem", made.signing_key.serialize_pem())]
    {
        launch.write(name, format!("\u{feff}{}", pem.replace('\n', "\r\n")));
    }
    made.cert.der().clone()
}

async fn start(config: &str) -> (Gateway, CertificateDer<'static>) {
    let launch = Launch::configured(&[TLS, config].concat());
    let certificate = certify(&launch);
    (Gateway::launch(launch).await, certificate)
}

#[tokio::test]
async fn both_versions_of_http_are_served_and_plain_text_is_not() {
    let (gateway, certificate) = start("").await;
    for (protocol, version) in [(HTTP1, Version::HTTP_11), ("h2", Version::HTTP_2)] {
        let client = gateway.trusting(certificate.clone(), protocol);
        assert_eq!(client.get("/healthz").begin().await.unwrap().version(), version);
        for size in [0, 1, 3 * MIB] {
            let (queue, body) = client.queue_with_noise(size).await;
            queue.receive().await.carries(body);
            queue.until_it_shows(json!({ "ready": 0, "leased": 0, "acked": 1 })).await;
        }
    }
    assert!(gateway.get("/healthz").attempt().await.is_err());
    assert!(gateway.log().contains("listening on https://"));
}

#[tokio::test]
async fn a_handshake_has_a_deadline() {
    let (gateway, _) = start("[limits]\nrequest-timeout = '200ms'").await;
    for start in [&b""[..], b"\x16\x03\x01\x02\x00\x01"] {
        let mut connection = Connection::open(&gateway).await;
        connection.write(start).await;
        assert_eq!(connection.until_closed().await, b"");
    }
}

#[tokio::test]
async fn a_response_that_is_dropped_returns_its_message() {
    let (gateway, certificate) = start("").await;
    let client = gateway.trusting(certificate.clone(), HTTP1);
    for size in [200 * KIB, 2 * MIB] {
        for protocol in [HTTP1, "h2"] {
            let (queue, body) = client.queue_with_noise(size).await;
            let mut connection =
                Connection::open(&gateway.trusting(certificate.clone(), protocol)).await;
            match protocol {
                HTTP1 => connection.write(queue.receive().head()).await,
                _ => connection.post_over_http2(&queue.receive().target()).await,
            }
            queue.until_it_shows(json!({ "ready": 0 })).await;
            // Time for the gateway to do the wrong thing.
            pause(50).await;
            queue.assert_shows(json!({ "leased": 1 })).await;
            drop(connection);
            queue.receive().await.carries(body).has("JMS-Delivery-Count", "1");
        }
    }
}

/// Some of these sizes fill the kernel's buffers and leave their end in rustls.
#[tokio::test]
async fn a_message_is_removed_only_once_it_no_longer_depends_on_the_process() {
    let (mut gateway, certificate) = start("").await;
    let client = gateway.trusting(certificate, HTTP1);
    let mut removed = Vec::new();
    for size in (1..=16).map(|step| step * 16 * KIB) {
        let (queue, body) = client.queue_with_noise(size).await;
        let unread = queue.receive().open().await;
        queue.until_it_shows(json!({ "ready": 0 })).await;
        pause(50).await;
        if queue.describe().await.json()["acked"] == 1 {
            removed.push((unread, body));
        }
    }
    gateway.kill().await;
    assert!((1..16).contains(&removed.len()), "the sizes should lie on both sides of the buffers");
    for (mut unread, body) in removed {
        unread.answer().await.carries(body);
    }
}

#[tokio::test]
async fn a_long_poll_ends_however_its_client_leaves() {
    let (gateway, certificate) = start("").await;
    let queue = gateway.trusting(certificate, HTTP1).queue().primed().await;
    for politely in [false, true] {
        let mut connection = queue.receive().with("wait", "5m").open().await;
        queue.until_waiting(1).await;
        if politely {
            connection.notify_close().await;
        }
        let _still_open = politely.then_some(connection);
        queue.until_waiting(0).await;
        queue.send("kept").await.ok();
        queue.receive().await.carries("kept").has("JMS-Delivery-Count", "1");
    }
}

#[tokio::test]
async fn a_request_behind_a_long_poll_is_not_taken_for_a_goodbye() {
    let (gateway, certificate) = start("").await;
    let queue = gateway.trusting(certificate, HTTP1).queue().primed().await;
    let mut connection = queue.receive().open().await;
    queue.until_waiting(1).await;
    connection.write(queue.receive().head()).await;
    for body in ["first", "second"] {
        queue.send(body).await.ok();
        connection.answer().await.carries(body);
    }
}

#[tokio::test]
async fn a_reload_changes_the_certificate_only_if_all_of_it_is_good() {
    let with = |name| [TLS, &token(name, "")].concat();
    let (mut gateway, old) = start(&token("old", "")).await;
    let mut open = gateway.trusting(old.clone(), HTTP1).get("/healthz").open().await;
    open.answer().await.ok();

    let old_key = std::fs::read(gateway.launch.path("key.pem")).unwrap();
    certify(&gateway.launch);
    gateway.launch.write("key.pem", old_key);
    assert!(gateway.reload(&with("new")).await.contains("key-file does not go with"));
    assert!(gateway.reload(&token("new", "")).await.contains("takes a restart"));
    gateway.trusting(old.clone(), "h2").bearing("old-secret").get("/jms/capabilities").await.ok();

    let new = certify(&gateway.launch);
    gateway.reload(&with("new")).await;
    gateway.trusting(new, "h2").bearing("new-secret").get("/jms/capabilities").await.ok();
    assert!(gateway.trusting(old, "h2").get("/healthz").attempt().await.is_err());
    open.write(gateway.get("/healthz").head()).await;
    open.answer().await.ok();
}

#[tokio::test]
async fn a_webhook_posts_over_https_only_to_an_endpoint_that_it_trusts() {
    let (endpoint, certificate) = start("").await;
    let posted = endpoint.trusting(certificate, HTTP1).at("queue/posted");
    let url = format!("https://{}/jms/production/queue/posted", endpoint.address());
    let config = format!("[[webhook]]\nsource = 'queue/q'\nurl = '{url}'");
    let launch = Launch::configured(&config).env("SSL_CERT_FILE", "cert.pem");
    // Root certificates are read as they are, so these are saved without a byte order mark.
    let pem = |launch: &Launch| {
        std::fs::read_to_string(launch.path("cert.pem")).unwrap().replace('\u{feff}', "")
    };
    certify(&launch);
    launch.write("cert.pem", pem(&launch));
    let mut gateway = Gateway::launch(launch).await;
    gateway.at("queue/q").send("private").await.ok();
    eventually("it has paused", async || gateway.log().contains("is paused")).await;
    assert!(gateway.log().contains("certificate"), "{}", gateway.log());
    posted.poll().await.no_content();

    gateway.launch.write("cert.pem", pem(&endpoint.launch));
    gateway.restart().await;
    posted.receive().await.carries("private");
}
