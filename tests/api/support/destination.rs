//! The requests that name a queue, a topic or a subscription.

use http::Method;
use tokio::task::JoinHandle;

use super::gateway::outside_broker;
use super::{
    Answer, Client, PATIENCE, Request, Value, assert_includes, bodies, column, eventually,
    includes, json, pause,
};

#[derive(Clone)]
pub struct Destination {
    client: Client,
    pub address: String,
    subscription: Option<String>,
}

impl Destination {
    pub(super) fn new(client: Client, address: String) -> Self {
        Self { client, address, subscription: None }
    }

    pub fn name(&self) -> &str {
        self.address.split_once('/').expect("an address").1
    }

    pub fn subscription(&self, name: &str) -> Self {
        Self { subscription: Some(name.into()), ..self.clone() }
    }

    /// Makes an unused queue exist, and leaves it empty.
    pub async fn primed(self) -> Self {
        self.send("primer").await.ok();
        assert_eq!(self.drain().await, ["primer"]);
        self
    }

    /// Creates a durable subscription to this topic.
    pub async fn subscribe(&self, name: &str) -> Self {
        let subscription = self.subscription(name);
        subscription.request(Method::PUT, "destinations").await.ok();
        subscription
    }

    pub fn dead_letters(&self) -> Self {
        let suffix = self.subscription.as_ref().map(|name| format!("@{name}")).unwrap_or_default();
        self.client.at(format!("queue/DLQ.{}{suffix}", self.name()))
    }

    pub fn request(&self, method: Method, action: &str) -> Request {
        let request = self.client.request(method, &format!("/jms/{action}/{}", self.address));
        match &self.subscription {
            Some(name) => request.with("subscription", name),
            None => request,
        }
    }

    /// A send with no body and no `Content-Type` yet.
    pub fn produce(&self) -> Request {
        self.request(Method::POST, "production")
    }

    pub fn send(&self, text: impl AsRef<[u8]>) -> Request {
        self.produce().content_type("text/plain;charset=UTF-8").body(text)
    }

    pub fn send_batch(&self, envelopes: Value) -> Request {
        self.produce().with("batch", "json").json(envelopes)
    }

    pub fn send_lines(&self, lines: impl AsRef<[u8]>) -> Request {
        self.send(lines).with("batch", "lines")
    }

    /// Sends each text as a message, in order.
    pub async fn fill(&self, texts: &[&str]) {
        for text in texts {
            self.send(text).await.ok();
        }
    }

    /// A request that expects a reply, and waits for it.
    pub fn ask(&self, text: impl AsRef<[u8]>) -> Request {
        let request = self.request(Method::POST, "request").content_type("text/plain");
        request.with("timeout", format!("{}s", PATIENCE.as_secs())).body(text)
    }

    pub fn ping(&self) -> Request {
        self.request(Method::POST, "ping").with("timeout", format!("{}s", PATIENCE.as_secs()))
    }

    /// A receive with no options.
    pub fn consume(&self) -> Request {
        self.request(Method::POST, "consumption")
    }

    /// A receive that expects a message, and waits for it.
    pub fn receive(&self) -> Request {
        self.consume().with("wait", format!("{}s", PATIENCE.as_secs()))
    }

    pub fn poll(&self) -> Request {
        self.consume().with("wait", 0)
    }

    /// A receive with a lease that outlasts any test.
    pub fn lease(&self) -> Request {
        self.receive().with("lease", "1h")
    }

    /// Leases the next message, which must be `text`, and returns the receipt.
    pub async fn hold(&self, text: &str) -> String {
        self.lease().await.carries(text).receipt()
    }

    /// Sends a message to an empty queue and leases it.
    pub async fn send_and_hold(&self, text: &str) -> String {
        self.send(text).await.ok();
        self.hold(text).await
    }

    /// Takes every message that is ready, and returns the envelopes.
    pub async fn drain_envelopes(&self) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let answer = self.poll().with("max", 1000).with("lease", "1h").await;
            if answer.status == 204 {
                return all;
            }
            let messages = answer.messages();
            let acked = self.client.settle_all("ack", &column(&messages, "receipt")).await;
            assert_eq!(acked.ok().json(), json!({ "failed": [] }));
            all.extend(messages);
        }
    }

    pub async fn drain(&self) -> Vec<String> {
        bodies(&self.drain_envelopes().await)
    }

    pub async fn assert_nothing_ready(&self) {
        self.poll().await.no_content();
    }

    pub fn browse(&self) -> Request {
        self.request(Method::GET, "browse")
    }

    /// Every page of a browse.
    pub async fn browse_all(&self) -> Vec<Value> {
        self.browse().with("max", 1000).pages("messages").await.concat()
    }

    pub fn describe(&self) -> Request {
        self.request(Method::GET, "destinations")
    }

    pub fn put(&self, settings: Value) -> Request {
        self.request(Method::PUT, "destinations").json(settings)
    }

    pub async fn declared(self, settings: Value) -> Self {
        self.put(settings).await.ok();
        self
    }

    pub fn delete(&self) -> Request {
        self.request(Method::DELETE, "destinations")
    }

    pub fn purge(&self) -> Request {
        self.request(Method::POST, "purge")
    }

    pub fn move_messages(&self) -> Request {
        self.request(Method::POST, "move")
    }

    pub async fn assert_shows(&self, expected: Value) {
        assert_includes(&self.describe().await.ok().json(), expected);
    }

    pub async fn until_it_shows(&self, expected: Value) {
        let shows = async || includes(&self.describe().await.json(), &expected);
        eventually(&format!("{} shows {expected}", self.address), shows).await;
    }

    /// Waits until `count` receives are waiting here. The destination must exist.
    pub async fn until_waiting(&self, count: usize) {
        match outside_broker() {
            // Not every broker can say.
            Some(_) => pause(500).await,
            None => self.until_it_shows(json!({ "waiting": count })).await,
        }
    }

    /// Starts the receives one after another, each once the one before is waiting.
    pub async fn line_up<const N: usize>(&self, receives: [Request; N]) -> [JoinHandle<Answer>; N] {
        let mut waiting = Vec::new();
        for receive in receives {
            waiting.push(receive.spawn());
            self.until_waiting(waiting.len()).await;
        }
        waiting.try_into().expect("one for each receive")
    }
}
