//! An issuer's published keys, fetched again when they may have changed.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use reqwest::{Client, Url};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::keys::Key;
use crate::gateway::outbound::{client_for, explain, read};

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
        let is_safe =
            |url: &Url| url.scheme() == "https" || url.scheme() == "http" && is_local(url);
        let url = Url::parse(url.trim()).ok().filter(is_safe);
        let url = url.ok_or("use an https:// URL, or http:// on this machine")?;
        let client = client_for(&url, FETCH_TIME).build().map_err(explain)?;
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
                Err(why) => tracing::warn!("keeping the old keys, as jwks-url failed: {why}"),
            }
            *fetched = Some(Instant::now());
        });
        fetching.await.ok();
    }

    async fn fetch(&self) -> Result<Vec<Key>, String> {
        let response = self.client.get(self.url.clone()).send().await.map_err(explain)?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        let body = read(response, MAX_DOCUMENT_BYTES).await.map_err(explain)?;
        if body.len() > MAX_DOCUMENT_BYTES {
            return Err("its answer is larger than 1 MiB".into());
        }
        let document: Value = serde_json::from_slice(&body).map_err(|error| error.to_string())?;
        let keys = document["keys"].as_array().ok_or("its answer has no \"keys\" array")?;
        Ok(keys.iter().filter_map(Key::of_jwk).take(MAX_KEYS).collect())
    }
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
