//! An issuer's published keys, fetched again when they may have changed.

use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use reqwest::{Client, Url, redirect};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::keys::Key;

const FETCH_TIME: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
/// A JWT that names no key is tried with each.
const MAX_KEYS: usize = 100;
/// Anyone can cause a fetch, by showing a JWT that no key fits. This is the pause between two.
const COOLDOWN: Duration = Duration::from_secs(10);

pub struct Jwks {
    url: Url,
    client: Client,
    pub(in crate::gateway::access) refresh_every: Duration,
    keys: RwLock<Arc<[Key]>>,
    /// When the last fetch ended. It is locked during one, so that callers share it.
    fetched: Arc<Mutex<Option<Instant>>>,
}

impl Jwks {
    /// No error or log line quotes the URL, which may hold a password.
    pub fn new(url: &str, refresh_every: Duration) -> Result<Self, String> {
        let builder = Client::builder().timeout(FETCH_TIME).redirect(redirect::Policy::none());
        let (url, builder) = match Url::parse(url.trim()) {
            Ok(url) if url.scheme() == "https" => (url, builder),
            Ok(url) if url.scheme() == "http" && is_local(&url) => {
                (url, builder.no_proxy().tls_certs_only([]))
            }
            _ => return Err("use an https:// URL, or http:// on this machine".to_owned()),
        };
        let client = builder.build().map_err(|error| causes(&error))?;
        Ok(Self { url, client, refresh_every, keys: RwLock::default(), fetched: Arc::default() })
    }

    pub(super) fn keys(&self) -> Arc<[Key]> {
        self.keys.read().clone()
    }

    /// Keeps the keys over a reload, which may come while the issuer is down.
    pub(in crate::gateway::access) fn inherit(&self, old: &Self) {
        if self.url == old.url {
            *self.keys.write() = old.keys();
        }
    }

    /// Fetches the keys unless that has just been done, and calls `changed` if they differ.
    pub(in crate::gateway::access) async fn refresh(
        self: &Arc<Self>,
        changed: impl FnOnce() + Send + 'static,
    ) {
        let mut fetched = self.fetched.clone().lock_owned().await;
        if fetched.is_some_and(|time| time.elapsed() < COOLDOWN.min(self.refresh_every)) {
            return;
        }
        let jwks = self.clone();
        // A task of its own, so that a client can't cut a fetch short by hanging up.
        let fetching = tokio::spawn(async move {
            match jwks.fetch().await {
                Ok(keys) if *keys == *jwks.keys() => {}
                Ok(keys) => {
                    tracing::info!("jwks-url now has {} usable keys", keys.len());
                    *jwks.keys.write() = keys.into();
                    changed();
                }
                Err(error) => {
                    tracing::warn!("keeping the old keys, as jwks-url failed: {}", causes(&*error));
                }
            }
            *fetched = Some(Instant::now());
        });
        fetching.await.ok();
    }

    async fn fetch(&self) -> Result<Vec<Key>, Box<dyn Error + Send + Sync>> {
        let response = self.client.get(self.url.clone()).send().await;
        let mut response = response.map_err(reqwest::Error::without_url)?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()).into());
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_DOCUMENT_BYTES {
                return Err("its answer is larger than 1 MiB".into());
            }
        }
        let document: Value = serde_json::from_slice(&body)?;
        let keys = document["keys"].as_array().ok_or("its answer has no \"keys\" array")?;
        Ok(keys.iter().filter_map(Key::of_jwk).take(MAX_KEYS).collect())
    }
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
