//! What keeps web pages away from a gateway that has no credentials.
//!
//! The foreign names here are only ever header values. Nothing connects to them.

use http::Method;

use crate::support::*;

const FOREIGN: &str = "https://elsewhere.example";
const LISTED: &str = "https://shop.example";
const ALLOW_ORIGIN: &str = "Access-Control-Allow-Origin";

async fn gateway_for_the_shop() -> Gateway {
    Gateway::with_config(&format!("cors-origin = ['{LISTED}']")).await
}

#[tokio::test]
async fn only_loopback_host_names_are_accepted() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for host in ["elsewhere.example", "localhost.example:8888", "127.0.0.1.example", "notlocalhost"]
    {
        queue.send("x").header("Host", host).verbatim().await.problem("host-not-allowed");
    }
    queue.assert_nothing_ready().await;
    for host in ["localhost", "LocalHost:8888", "127.0.0.1:8888", "[::1]:8888"] {
        queue.send("x").header("Host", host).verbatim().await.ok();
    }
}

#[tokio::test]
async fn a_page_from_another_origin_can_do_nothing() {
    let gateway = gateway_for_the_shop().await;
    let queue = gateway.queue();
    queue.send("kept").await.ok();
    for (name, value) in [
        ("Origin", FOREIGN),
        ("Origin", "null"),
        ("Origin", "http://shop.example"),
        ("Origin", "https://shop.example:8443"),
        ("Origin", "https://shop.example.elsewhere.example"),
        ("Origin", "http://localhost.example"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ] {
        for request in [queue.send("x"), queue.poll(), queue.purge(), queue.browse()] {
            request.header(name, value).await.problem("origin-not-allowed").lacks(ALLOW_ORIGIN);
        }
    }
    assert_eq!(queue.drain().await, ["kept"]);
}

#[tokio::test]
async fn listed_and_loopback_origins_are_let_in() {
    let gateway = gateway_for_the_shop().await;
    let queue = gateway.queue();
    for origin in [LISTED, "http://localhost:3000", "http://127.0.0.1:5173", "http://[::1]:8080"] {
        let send = queue.send("x").header("Origin", origin).header("Sec-Fetch-Site", "cross-site");
        send.await.ok().has(ALLOW_ORIGIN, origin);
    }
    for site in ["same-origin", "none"] {
        queue.send("x").header("Sec-Fetch-Site", site).await.ok();
    }
}

#[tokio::test]
async fn a_preflight_allows_a_listed_origin_what_it_asks_for() {
    let gateway = gateway_for_the_shop().await;
    let preflight = (gateway.queue().request(Method::OPTIONS, "destinations"))
        .header("Access-Control-Request-Method", "PUT")
        .header("Access-Control-Request-Headers", "content-type,jms-priority,idempotency-key");
    let allowed = preflight.clone().header("Origin", LISTED).await.has(ALLOW_ORIGIN, LISTED);
    assert!(matches!(allowed.status, 200 | 204), "{allowed:?}");
    assert_lists(&allowed, "Access-Control-Allow-Methods", "put");
    for name in ["content-type", "jms-priority", "idempotency-key"] {
        assert_lists(&allowed, "Access-Control-Allow-Headers", name);
    }
    preflight.header("Origin", FOREIGN).await.lacks(ALLOW_ORIGIN);
}

#[tokio::test]
async fn a_page_can_read_every_jms_header_and_every_error() {
    let gateway = gateway_for_the_shop().await;
    needs!(gateway, "groups", "idempotency");
    let queue = gateway.queue();
    let envelope = json!({
        "body": "x", "correlationId": "c", "replyTo": "queue/r", "type": "t", "group": "g",
        "ttl": "1h", "properties": { "a": 1 },
    });
    let send = queue.send_batch(json!([envelope])).key("k");
    for request in [send.clone(), send, queue.lease()] {
        let answer = request.header("Origin", LISTED).await.ok();
        assert_lists(&answer, "Vary", "origin");
        for name in answer.headers.keys().filter(|name| name.as_str().starts_with("jms-")) {
            assert_lists(&answer, "Access-Control-Expose-Headers", name.as_str());
        }
    }
    for (request, code) in [
        (queue.send("x").with("priority", 10), "bad-option"),
        (gateway.get("/nowhere"), "not-found"),
        (gateway.get("/jms/transaction"), "method-not-allowed"),
    ] {
        request.header("Origin", LISTED).await.problem(code).has(ALLOW_ORIGIN, LISTED);
    }
}

#[tokio::test]
async fn a_link_from_elsewhere_does_not_reach_messages() {
    let gateway = Gateway::start().await;
    let follow = |request: Request| {
        let request = request.header("Sec-Fetch-Site", "cross-site");
        request.header("Sec-Fetch-Mode", "navigate").header("Sec-Fetch-Dest", "document")
    };
    follow(gateway.queue().browse()).await.problem("origin-not-allowed");
    follow(gateway.queue().send("a form")).await.problem("origin-not-allowed");
    for page in ["/", "/docs"] {
        assert_eq!(follow(gateway.get(page)).await.status, gateway.get(page).await.status);
    }
}

#[tokio::test]
async fn a_message_can_never_run_as_a_page() {
    let gateway = Gateway::start().await;
    needs!(gateway, "browse");
    let queue = gateway.queue();
    for request in [queue.receive(), queue.receive().with("max", 1), queue.browse()] {
        queue.send("<script>alert(1)</script>").content_type("text/html").await.ok();
        (request.await.ok())
            .has("X-Content-Type-Options", "nosniff")
            .has("Content-Security-Policy", "sandbox")
            .has("Cache-Control", "no-store");
    }
}

#[track_caller]
fn assert_lists(answer: &Answer, header: &str, item: &str) {
    let values = answer.headers.get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    let mut items = values.flat_map(|value| value.split(',')).map(str::trim);
    let listed = items.any(|listed| listed == "*" || listed.eq_ignore_ascii_case(item));
    assert!(listed, "expected {item} in {header}: {answer:?}");
}
