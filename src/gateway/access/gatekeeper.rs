//! Lets callers in, and follows changes to the credentials.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::sleep;

use super::cache::Cache;
use super::caller::{Caller, Pass};
use super::credentials::{Credentials, Refusal};
use super::grants::Right;
use super::jwt::{Issuer, Jwks};
use super::tickets::Tickets;
use crate::error::{Error, Kind, Result};
use crate::message::{Source, Timestamp};

pub struct Gatekeeper {
    current: watch::Sender<Arc<Generation>>,
    pub(super) tickets: Tickets,
}

/// A reload or a change of keys starts a new one. A verification that was under way can then only
/// add to a cache that nobody reads.
struct Generation {
    credentials: Arc<Credentials>,
    cache: Cache,
}

impl Generation {
    fn of(credentials: Arc<Credentials>) -> Arc<Self> {
        Arc::new(Self { credentials, cache: Cache::default() })
    }

    fn verify(&self, authorization: &[u8]) -> Result<Pass, Refusal> {
        if let Some(pass) = self.cache.get(authorization) {
            return Ok(pass);
        }
        self.credentials.verify(authorization).inspect(|pass| self.cache.insert(pass.clone()))
    }

    fn jwks(&self) -> Option<Arc<Jwks>> {
        self.credentials.issuer.as_ref().and_then(Issuer::jwks).cloned()
    }
}

impl Gatekeeper {
    pub fn new(
        credentials: Credentials,
        ticket_key: Option<[u8; 32]>,
    ) -> Result<Self, &'static str> {
        Ok(Self {
            current: watch::Sender::new(Generation::of(Arc::new(credentials))),
            tickets: Tickets::new(ticket_key).map_err(|_| "the system gives no random numbers")?,
        })
    }

    pub fn reload(&self, credentials: Credentials) {
        let (old, new) = (self.generation(), Generation::of(Arc::new(credentials)));
        if let Some((old, new)) = old.jwks().zip(new.jwks()) {
            new.inherit(&old);
        }
        self.current.send_replace(new);
    }

    fn generation(&self) -> Arc<Generation> {
        self.current.borrow().clone()
    }

    /// The quick way in, for a credential that has been verified before.
    pub(super) fn recall(&self, authorization: &[u8]) -> Option<Pass> {
        self.current.borrow().cache.get(authorization)
    }

    pub(super) async fn verify(&self, authorization: &[u8]) -> Result<Pass> {
        let generation = self.generation();
        match (generation.verify(authorization), generation.jwks()) {
            (Err(Refusal::UnknownSigner), Some(jwks)) => {
                self.fetch(&jwks).await;
                Ok(self.generation().verify(authorization)?)
            }
            (verdict, _) => Ok(verdict?),
        }
    }

    async fn fetch(&self, jwks: &Arc<Jwks>) {
        let current = self.current.clone();
        let forget =
            move || current.send_modify(|old| *old = Generation::of(old.credentials.clone()));
        jwks.refresh(forget).await;
    }

    /// Fetches the issuer's keys now and then, so that one that it withdraws stops working.
    pub async fn keep_keys_fresh(&self) -> Infallible {
        let mut changes = self.current.subscribe();
        loop {
            let jwks = changes.borrow_and_update().jwks();
            let round = async {
                let Some(jwks) = jwks else { return pending().await };
                self.fetch(&jwks).await;
                sleep(jwks.refresh_every).await;
            };
            tokio::select! {
                () = round => {}
                _ = changes.changed() => {}
            }
        }
    }

    /// Resolves once `pass` no longer allows receiving from `source`.
    pub(super) async fn lapse(&self, pass: &Pass, source: &Source) -> Error {
        let mut changes = self.current.subscribe();
        loop {
            // No keys are fetched here: a stream that is not being polled would hold up the fetch.
            let renewed = self.generation().verify(&pass.holder.authorization);
            let verdict = renewed.map_err(Error::from).and_then(|renewed| {
                Caller::Known(renewed).require(Right::Receive, source.kind(), source.name())
            });
            if let Err(error) = verdict {
                return error;
            }
            let left = pass.expires.unwrap_or(Timestamp::MAX).since(Timestamp::now());
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep(left), if pass.expires.is_some() => {
                    return Kind::Unauthenticated.because("the credential has expired; get a new one");
                }
            }
        }
    }
}
