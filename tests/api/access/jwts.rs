//! What a JWT must be, and what it then allows.

use super::issuer::{KeyServer, SECRET, Signer, claims, jwt, mac, now, samples, shared};
use crate::support::*;

const PEM: &str = include_str!("../../fixtures/jwt/keys.pem");

async fn start(rest: &str) -> Gateway {
    let table = format!("[jwt]\nsecret = '{SECRET}'\nissuer = 'tests'\naudience = 'jmsgate'\n");
    Gateway::embedded(&(table + rest)).await
}

async fn with_keys(keys: &str) -> Gateway {
    let launch = Launch::configured(&format!("[jwt]\naudience = 'jmsgate'\n{keys}"));
    launch.write("keys.pem", format!("\u{feff}{}", PEM.replace('\n', "\r\n")));
    Gateway::launch(launch).await
}

fn show(gateway: &Gateway, jwt: &str) -> Request {
    gateway.bearing(jwt).get("/jms/capabilities")
}

#[tokio::test]
async fn a_jwt_that_is_wrong_in_any_way_is_refused() {
    let gateway = start("").await;
    show(&gateway, &shared(json!({ "aud": ["other", "jmsgate"], "nbf": now() + 60 }))).await.ok();
    let valid = claims(json!({}));
    for (jwt, why) in [
        (shared(json!({ "exp": now() - 1 })), "expired"),
        (shared(json!({ "exp": null })), "no exp"),
        (shared(json!({ "nbf": now() + 75 })), "not valid yet"),
        (shared(json!({ "aud": "other" })), "audience"),
        (shared(json!({ "aud": null })), "audience"),
        (shared(json!({ "iss": "other" })), "issuer"),
        (shared(json!({ "jms": { "send": "queue/q" } })), "jms claim"),
        (shared(json!({ "jms": { "send": ["q"] } })), "jms claim"),
        (jwt(json!({ "alg": "none" }), &valid, |_| Vec::new()), "unsigned"),
        (jwt(json!({ "alg": "HS256" }), &valid, |_| Vec::new()), "signature"),
        (jwt(json!({ "alg": "HS256" }), &valid, mac("another secret")), "signature"),
        (jwt(json!({ "alg": "HS512" }), &valid, mac(SECRET)), "algorithm"),
        (jwt(json!({ "alg": "RS256" }), &valid, mac(SECRET)), "algorithm"),
        (jwt(json!({ "alg": "HS256", "crit": ["b64"] }), &valid, mac(SECRET)), "header"),
        (Signer(1).jwt(), "algorithm"),
        ("a.b.c".into(), "well-formed"),
    ] {
        let refusal = show(&gateway, &jwt).await.problem("unauthenticated").naming(why);
        assert!(!refusal.text().contains(&jwt) && !gateway.log().contains(&jwt));
    }
}

#[tokio::test]
async fn another_library_s_signatures_pass_with_every_algorithm() {
    let samples = samples();
    let server = KeyServer::start(json!({ "keys": samples["keys"] })).await;
    for (keys, signed) in [
        ("key-file = 'keys.pem'".to_owned(), "signed"),
        (format!("jwks-url = '{}'", server.url), "signed"),
        (format!("secret = {}", samples["secret"]), "signedWithSecret"),
    ] {
        let gateway = with_keys(&keys).await;
        for jwt in samples[signed].as_object().expect("JWTs").values().filter_map(Value::as_str) {
            show(&gateway, jwt).await.ok();
            let other_claims = shared(json!({}));
            let mut parts: Vec<_> = jwt.split('.').collect();
            parts[1] = other_claims.split('.').nth(1).expect("claims");
            show(&gateway, &parts.join(".")).await.problem("unauthenticated");
        }
    }
}

#[tokio::test]
async fn a_jwt_does_not_get_to_choose_the_algorithm() {
    let gateway = with_keys("key-file = 'keys.pem'").await;
    let with_public_key = jwt(json!({ "alg": "HS256" }), &claims(json!({})), mac(PEM));
    show(&gateway, &with_public_key).await.problem("unauthenticated");

    let gateway = with_keys("key-file = 'keys.pem'\nalgorithms = ['RS256']").await;
    for (algorithm, status) in [("RS256", 200), ("PS256", 401), ("ES256", 401)] {
        show(&gateway, samples()["signed"][algorithm].as_str().expect("a JWT")).await.is(status);
    }
}

#[tokio::test]
async fn grants_come_from_the_claim_the_scopes_and_the_table() {
    let gateway =
        start("send = ['queue/all']\n[jwt.scope.'orders:write']\nsend = ['queue/orders']").await;
    for (changes, allowed) in [
        (json!({ "scope": "orders orders:writer" }), "all"),
        (json!({ "scope": "openid orders:write" }), "orders"),
        (json!({ "scp": ["orders:write"] }), "orders"),
        (json!({ "jms": { "send": ["queue/own"], "receive": ["queue/orders"] } }), "own"),
    ] {
        let client = gateway.bearing(&shared(changes));
        for name in ["all", "orders", "own"] {
            let status = if [allowed, "all"].contains(&name) { 200 } else { 403 };
            client.at(format!("queue/{name}")).send("x").await.is(status);
        }
    }
}

#[tokio::test]
async fn a_subject_never_reaches_into_the_addresses_of_another() {
    let gateway = start("send = ['queue/user.{sub}', 'queue/user.{sub}.>']").await;
    let send = |subject: Value, name: &str| {
        gateway.bearing(&shared(json!({ "sub": subject }))).at(format!("queue/{name}")).send("x")
    };
    send(json!("ann"), "user.ann.in.x").await.ok();
    send(json!("auth0|é 1"), "user.auth0%7C%C3%A9%201").await.ok();
    let others = ["*", ">", "ann.>", "ann.in", "ann/", "", "{sub}", "%2A", "bob"].map(Value::from);
    for subject in others.into_iter().chain([Value::Null, json!(["ann"])]) {
        for name in ["user.ann", "user.ann.in.x", "user..x"] {
            send(subject.clone(), name).await.problem("forbidden");
        }
    }
    send(json!("a@example.com"), "user.a@example.com").await.naming("not one plain word");
}

#[tokio::test]
async fn a_subject_keeps_its_rate_limit_and_its_keys_from_one_jwt_to_the_next() {
    let gateway = start("rate-limit = '2/h'\nsubject-claim = 'uid'\nsend = ['queue/q']").await;
    let send = |uid, jti| {
        gateway.bearing(&shared(json!({ "uid": uid, "jti": jti }))).at("queue/q").send("x").key("k")
    };
    send("ann", 1).await.ok();
    send("ann", 2).await.has("JMS-Duplicate", "true");
    send("ann", 3).await.problem("rate-limited");
    send("bob", 4).await.ok().lacks("JMS-Duplicate");
}

#[tokio::test]
async fn a_jwt_stops_working_when_it_expires_even_in_a_wait() {
    let gateway = start("receive = ['queue/q']").await;
    let queue = gateway.bearing(&shared(json!({ "exp": now() + 2 }))).at("queue/q");
    queue.receive().await.problem("unauthenticated").naming("expired");
    queue.poll().await.problem("unauthenticated").naming("expired");
}
