//! Holds every route in the served OpenAPI document to the access that the document states.

use super::{root, token, token_with};
use crate::support::*;

const GRANTS: [&str; 4] = ["send", "receive", "manage", "monitor"];
/// Opening a route, or freeing it from grants, takes a change here too.
const OPEN: [&str; 2] = ["/healthz", "/readyz"];
const WITHOUT_GRANTS: [&str; 9] = [
    "ack",
    "release",
    "extend",
    "reject",
    "reply",
    "inbox",
    "capabilities",
    "destinations",
    "/metrics",
];

struct Route {
    method: http::Method,
    path: String,
    operation: Value,
}

impl Route {
    async fn all(gateway: &Gateway) -> Vec<Self> {
        let document = gateway.get("/openapi.json").await.ok().json();
        let mut routes = Vec::new();
        for (path, item) in document["paths"].as_object().expect("paths") {
            for (method, operation) in item.as_object().expect("operations") {
                let method = method.to_uppercase().parse().expect("a method");
                routes.push(Self { method, path: path.clone(), operation: operation.clone() });
            }
        }
        assert!(routes.len() > 20);
        routes
    }

    fn requirements(&self) -> &[Value] {
        self.operation["security"].as_array().expect("every operation states its security")
    }

    /// Any one of these is enough.
    fn grants(&self) -> Vec<&str> {
        self.requirements().iter().filter_map(|needs| needs["bearer"][0].as_str()).collect()
    }

    /// Well formed enough to reach the check of its grants, and never waiting long after it.
    fn request(&self, client: &Client, address: &str) -> Request {
        let path = self.path.replace("{address}", address).replace("{receipt}", "receipt");
        let mut request = client.request(self.method.clone(), &path);
        for parameter in self.operation["parameters"].as_array().into_iter().flatten() {
            request = match parameter["name"].as_str() {
                Some(name @ ("wait" | "timeout")) => request.with(name, "1ms"),
                Some("lease") => request.with("lease", "1s"),
                _ => request,
            };
        }
        match self.path.as_str() {
            "/jms/transaction" => request.json(json!({ "send": [{ "destination": address }] })),
            _ => request,
        }
    }

    async fn status(&self, client: &Client, address: &str) -> u16 {
        self.request(client, address).begin().await.expect("an answer").status().as_u16()
    }
}

#[tokio::test]
async fn every_route_refuses_a_missing_or_wrong_credential() {
    let gateway = Gateway::embedded(&root()).await;
    for route in Route::all(&gateway).await {
        assert_eq!(route.requirements().is_empty(), OPEN.contains(&&*route.path), "{}", route.path);
        for client in [&gateway, &gateway.bearing("wrong"), &gateway.bearing("root-secre")] {
            let answer = route.request(client, "queue/q").await;
            if route.requirements().is_empty() {
                answer.ok();
            } else {
                answer
                    .problem("unauthenticated")
                    .has("WWW-Authenticate", r#"Bearer realm="jmsgate""#);
            }
        }
    }
    let listing = gateway.bearing("root-secret").get("/jms/destinations").await;
    assert_eq!(listing.ok().json()["destinations"], json!([]));
}

#[tokio::test]
async fn every_route_needs_exactly_the_grant_that_it_states() {
    let elsewhere =
        GRANTS.map(|grant| format!("{grant} = ['queue/q.>', 'topic/other']\n")).concat();
    let tokens = GRANTS.map(|grant| token_with(grant, &[grant])).concat();
    let gateway =
        Gateway::embedded(&(tokens + &token("elsewhere", &elsewhere) + &token("none", ""))).await;
    for route in Route::all(&gateway).await {
        let (grants, Route { method, path, .. }) = (route.grants(), &route);
        let action = path.trim_start_matches("/jms/").trim_end_matches("/{receipt}");
        let free = OPEN.contains(&action) || WITHOUT_GRANTS.contains(&action);
        assert_eq!(grants.is_empty(), free, "{method} {path}");
        for address in ["queue/q", "topic/q"] {
            for holder in GRANTS.into_iter().chain(["elsewhere", "none"]) {
                let client = gateway.bearing(&format!("{holder}-secret"));
                let status = route.status(&client, address).await;
                let allowed = free || grants.contains(&holder);
                assert!(
                    status != 401 && (status != 403) == allowed,
                    "{method} {path} on {address} gave {holder} a {status}"
                );
            }
        }
    }
}

#[tokio::test]
async fn static_pages_and_preflights_are_open() {
    let gateway = Gateway::embedded(&root()).await;
    for path in ["/", "/docs", "/docs/viewer.js", "/openapi.json"] {
        gateway.get(path).await.ok();
    }
    let page = "http://localhost:3000";
    let preflight = gateway.request(http::Method::OPTIONS, "/jms/production/queue/q");
    let preflight =
        preflight.header("Origin", page).header("Access-Control-Request-Method", "POST");
    let preflight = preflight.header("Access-Control-Request-Headers", "authorization");
    preflight.await.ok().has("Access-Control-Allow-Headers", "authorization");
    let refusal = gateway.queue().send("x").header("Origin", page).await;
    refusal.problem("unauthenticated").has("Access-Control-Allow-Origin", page);
}
