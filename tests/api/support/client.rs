//! Where requests start from.

use std::net::SocketAddr;
use std::sync::Arc;

use http::Method;
use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};

use super::{
    Answer, Destination, KIB, PATIENCE, Request, Value, eventually, json, noise, unique_name,
};

#[derive(Clone)]
pub struct Client {
    pub(super) http: reqwest::Client,
    address: Arc<Mutex<SocketAddr>>,
    token: Option<String>,
    pub(super) tls: Option<ClientConfig>,
}

impl Client {
    pub(super) fn new(address: SocketAddr) -> Self {
        let http = builder().build().expect("build a client");
        Self { http, address: Arc::new(Mutex::new(address)), token: None, tls: None }
    }

    /// A client whose requests carry this bearer token.
    pub fn bearing(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    /// A client with TLS connections of its own, which offers only `protocol` by ALPN.
    pub fn trusting(&self, root: CertificateDer<'static>, protocol: &str) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(root).expect("a certificate");
        let provider = CryptoProvider::get_default().expect("installed with the first client");
        let tls = ClientConfig::builder_with_provider(provider.clone());
        let tls = tls.with_safe_default_protocol_versions().expect("some versions");
        let mut tls = tls.with_root_certificates(roots).with_no_client_auth();
        tls.alpn_protocols = vec![protocol.into()];
        let http =
            builder().tls_backend_preconfigured(tls.clone()).build().expect("build a client");
        Self { http, tls: Some(tls), ..self.clone() }
    }

    /// A client with an HTTP/2 connection of its own. Its small window keeps it from taking in
    /// much of a body that the test has not asked for.
    pub fn http2(&self) -> Self {
        let http = builder()
            .http2_prior_knowledge()
            .http2_initial_stream_window_size(64 * KIB as u32)
            .build()
            .expect("build a client");
        Self { http, ..self.clone() }
    }

    pub fn address(&self) -> SocketAddr {
        *self.address.lock()
    }

    pub(super) fn move_to(&self, address: SocketAddr) {
        *self.address.lock() = address;
    }

    /// A queue that nothing has used yet.
    pub fn queue(&self) -> Destination {
        self.at(format!("queue/{}", unique_name()))
    }

    /// A new queue that holds one message of this size, and the message's body.
    pub async fn queue_with_noise(&self, size: usize) -> (Destination, Vec<u8>) {
        let (queue, body) = (self.queue(), noise(size));
        queue.produce().body(&body).await.ok();
        (queue, body)
    }

    pub fn topic(&self) -> Destination {
        self.at(format!("topic/{}", unique_name()))
    }

    /// `address` goes into paths as it is.
    pub fn at(&self, address: impl Into<String>) -> Destination {
        Destination::new(self.clone(), address.into())
    }

    pub fn request(&self, method: Method, path: &str) -> Request {
        let request = Request::new(self.clone(), method, path);
        match &self.token {
            Some(token) => request.header("Authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    pub fn get(&self, path: &str) -> Request {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> Request {
        self.request(Method::POST, path)
    }

    /// `action` is `ack`, `release`, `extend` or `reject`.
    pub fn settle(&self, action: &str, receipt: &str) -> Request {
        self.post(&format!("/jms/{action}/{receipt}"))
    }

    pub fn settle_all(&self, action: &str, receipts: &[impl AsRef<str>]) -> Request {
        let receipts: Vec<&str> = receipts.iter().map(AsRef::as_ref).collect();
        self.post(&format!("/jms/{action}")).json(json!({ "receipts": receipts }))
    }

    /// Replies to a leased request.
    pub fn reply(&self, request: &Answer, text: &str) -> Request {
        self.settle("reply", &request.receipt()).content_type("text/plain").body(text)
    }

    /// A new inbox, and its key.
    pub async fn inbox(&self, idle: &str) -> (Destination, String) {
        let created = self.post("/jms/inbox").with("idle", idle).await.is(201).json();
        let member = |name: &str| created[name].as_str().expect("a string").to_owned();
        (self.at(member("address")), member("key"))
    }

    /// Sends to an inbox until it has ended.
    pub async fn until_gone(&self, address: &str) {
        let send = self.at(address).send("late");
        eventually("the inbox ends", async || send.clone().await.status != 200).await;
        send.await.problem("inbox-gone");
    }

    pub fn transaction(&self, body: Value) -> Request {
        self.post("/jms/transaction").json(body)
    }
}

fn builder() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "it is the one that the gateway uses")]
    let provider = rustls::crypto::ring::default_provider();
    // Fails, harmlessly, for every client but the first.
    let _ = provider.install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(2 * PATIENCE)
}
