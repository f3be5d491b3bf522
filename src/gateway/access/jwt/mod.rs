//! JSON Web Tokens: their signatures, their claims, and the grants that follow from those.

mod jwks;
mod keys;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

pub use jwks::Jwks;
pub use keys::{Algorithm, Key};

use super::caller::Account;
use super::credentials::{Refusal, fingerprint};
use super::grants::{Grants, Role, Rules};
use super::rate::{Meter, Rate};
use crate::message::Timestamp;

/// The issuer's clock may be this far ahead. An expiry gets no such allowance.
const SKEW_MILLIS: u64 = 60_000;
/// Past this many subjects, the meters that no cached credential uses are forgotten.
const MAX_METERS: usize = 200_000;

pub enum Keys {
    Fixed(Vec<Key>),
    Fetched(Arc<Jwks>),
}

/// What a JWT must say, and what it then allows.
pub struct Terms {
    pub issuer: Option<String>,
    pub audience: String,
    /// With none, any that suits a key.
    pub algorithms: Vec<Algorithm>,
    pub subject_claim: String,
    /// For every JWT.
    pub role: Role,
    pub scopes: BTreeMap<String, Role>,
    /// For each subject.
    pub rate: Option<Rate>,
}

pub struct Issuer {
    keys: Keys,
    terms: Terms,
    meters: Mutex<HashMap<String, Arc<Meter>>>,
}

#[derive(Deserialize)]
struct Header {
    alg: Algorithm,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

impl Issuer {
    pub fn new(keys: Keys, terms: Terms) -> Self {
        Self { keys, terms, meters: Mutex::default() }
    }

    pub(super) fn jwks(&self) -> Option<&Arc<Jwks>> {
        if let Keys::Fetched(jwks) = &self.keys { Some(jwks) } else { None }
    }

    /// Returns what `token` allows, and until when.
    pub(super) fn verify(&self, token: &[u8]) -> Result<(Account, Timestamp), Refusal> {
        let claims = self.signed_claims(token)?;
        let expires = self.terms.check(&claims)?;
        let subject = claims.get(&self.terms.subject_claim).and_then(Value::as_str);
        let grants = self.terms.grants(&claims, subject.unwrap_or_default())?;
        let name = match subject {
            Some(subject) => format!("subject {subject:?}"),
            None => format!("JWT {}", BASE64_URL_SAFE_NO_PAD.encode(&fingerprint(token)[..12])),
        };
        let meter = self.terms.rate.map(|rate| self.meter(&name, rate));
        Ok((Account { name, grants, meter }, expires))
    }

    fn signed_claims(&self, token: &[u8]) -> Result<Value, Refusal> {
        let malformed = "the token is not known, and is not a well-formed JWT; check it";
        let parts = str::from_utf8(token).ok().and_then(|token| {
            let (signed, signature) = token.rsplit_once('.')?;
            let (header, claims) = signed.split_once('.')?;
            Some((signed, json(header)?, claims, decode(signature)?))
        });
        let (signed, header, claims, signature) = parts.ok_or(malformed)?;
        let allowed = &self.terms.algorithms;
        let header = Header::deserialize(header).ok().filter(|header| {
            header.crit.is_none() && (allowed.is_empty() || allowed.contains(&header.alg))
        });
        let Header { alg, kid, .. } = header.ok_or(
            "the JWT is unsigned, or its algorithm or header is not accepted; sign it as the \
             gateway's [jwt] table says",
        )?;
        let signed_it = |key: &Key| key.signed(alg, kid.as_deref(), signed.as_bytes(), &signature);
        let genuine = match &self.keys {
            Keys::Fixed(keys) => keys.iter().any(signed_it),
            Keys::Fetched(jwks) => jwks.keys().iter().any(signed_it),
        };
        if genuine { Ok(json(claims).ok_or(malformed)?) } else { Err(Refusal::UnknownSigner) }
    }

    /// A subject has one limit, however many JWTs it gets.
    fn meter(&self, name: &str, rate: Rate) -> Arc<Meter> {
        let mut meters = self.meters.lock();
        if meters.len() >= MAX_METERS {
            meters.retain(|_, meter| Arc::strong_count(meter) > 1);
        }
        meters.entry(name.to_owned()).or_insert_with(|| Arc::new(Meter::new(rate))).clone()
    }
}

impl Terms {
    /// Returns the expiry.
    fn check(&self, claims: &Value) -> Result<Timestamp, Refusal> {
        let time =
            |name: &str| claims[name].as_f64().map(|seconds| Timestamp((seconds * 1e3) as u64));
        let expires = time("exp").ok_or("the JWT has no exp claim; give it an expiry")?;
        let now = Timestamp::now();
        let begun = |start: Timestamp| start.0 <= now.0 + SKEW_MILLIS;
        if expires <= now {
            Err(format!("the JWT expired at {expires}; get a new one").into())
        } else if !claims["nbf"].is_null() && !time("nbf").is_some_and(begun) {
            Err("the JWT is not valid yet; check its nbf claim and both clocks".into())
        } else if self.issuer.as_ref().is_some_and(|issuer| claims["iss"] != *issuer) {
            Err("the JWT's iss claim is not the configured issuer; get one from there".into())
        } else if !strings(&claims["aud"]).any(|audience| audience == self.audience) {
            Err(format!("the JWT is for another audience; get one for {:?}", self.audience).into())
        } else {
            Ok(expires.min(Timestamp::MAX))
        }
    }

    fn grants(&self, claims: &Value, subject: &str) -> Result<Grants, Refusal> {
        let own = Option::<Rules>::deserialize(&claims["jms"]).map_err(
            |_| r#"the JWT's jms claim is malformed; write it like {"send":["queue/orders"]}"#,
        )?;
        let own = Role::try_from(own.unwrap_or_default())
            .map_err(|error| format!("the JWT's jms claim: {error}"))?;
        let scopes: BTreeSet<_> = ["scope", "scp"]
            .into_iter()
            .flat_map(|name| strings(&claims[name]).flat_map(str::split_whitespace))
            .collect();
        let scoped = scopes.into_iter().filter_map(|scope| self.scopes.get(scope));
        Ok(Grants::of(scoped.chain([&self.role, &own]), subject))
    }
}

/// A claim that is one string or an array of them.
fn strings(claim: &Value) -> impl Iterator<Item = &str> {
    claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice)
        .iter()
        .flat_map(Value::as_str)
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

fn json(part: &str) -> Option<Value> {
    serde_json::from_slice(&decode(part)?).ok()
}
