//! The credentials that a gateway accepts, and how a presented one is matched to them.

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashMap;
use ring::digest::{SHA256, digest};

use super::caller::{Account, Holder, Pass};
use super::grants::{Grants, Role};
use super::jwt::Issuer;
use super::rate::{Meter, Rate};
use crate::error::{Error, Kind, Result};

const MAX_AUTHORIZATION_BYTES: usize = 16 << 10;

/// A secret's SHA-256.
pub type Fingerprint = [u8; 32];

pub fn fingerprint(secret: &[u8]) -> Fingerprint {
    digest(&SHA256, secret).as_ref().try_into().expect("a SHA-256 has 32 bytes")
}

#[derive(Default)]
pub struct Credentials {
    /// Only digests are compared, so the time of a look-up says nothing about a secret.
    tokens: HashMap<Fingerprint, Arc<Account>>,
    pub issuer: Option<Issuer>,
}

impl Credentials {
    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty() && self.issuer.is_none()
    }

    /// In its `role`, `{sub}` is the token's name.
    pub fn add_token(
        &mut self,
        name: &str,
        secret: Fingerprint,
        role: &Role,
        rate: Option<Rate>,
    ) -> Result<(), String> {
        let grants = Grants::of([role], name);
        let meter = rate.map(|rate| Arc::new(Meter::new(rate)));
        let account = Account { name: format!("token {name:?}"), grants, meter };
        match self.tokens.insert(secret, Arc::new(account)) {
            Some(other) => {
                Err(format!("the {} has the same secret; give each its own", other.name))
            }
            None => Ok(()),
        }
    }

    pub(super) fn verify(&self, authorization: &[u8]) -> Result<Pass, Refusal> {
        let secret = secret_of(authorization)?;
        let (account, expires) = match (self.tokens.get(&fingerprint(&secret)), &self.issuer) {
            (Some(account), _) => (account.clone(), None),
            (None, Some(issuer)) if secret.split(|&byte| byte == b'.').count() == 3 => {
                let (account, expires) = issuer.verify(&secret)?;
                (Arc::new(account), Some(expires))
            }
            (None, _) => {
                return Err("the token is not known; check it, or ask for a new one".into());
            }
        };
        let holder = Arc::new(Holder { authorization: authorization.into(), account });
        Ok(Pass { holder, expires })
    }
}

/// Why a credential is not accepted. It never quotes the credential.
pub(super) enum Refusal {
    Invalid(Cow<'static, str>),
    /// The issuer may have a key that has not been fetched yet.
    UnknownSigner,
}

impl<T: Into<Cow<'static, str>>> From<T> for Refusal {
    fn from(why: T) -> Self {
        Self::Invalid(why.into())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Kind::Unauthenticated.because(match refusal {
            Refusal::Invalid(why) => why,
            Refusal::UnknownSigner => {
                "no key that the gateway has fits the JWT's signature and algorithm; get one from \
                 the configured issuer"
                    .into()
            }
        })
    }
}

/// A bearer token, or the password in Basic.
fn secret_of(authorization: &[u8]) -> Result<Cow<'_, [u8]>, Refusal> {
    if authorization.len() > MAX_AUTHORIZATION_BYTES {
        return Err("the credential is longer than 16 KiB; use a shorter one".into());
    }
    let secret = match split_at(b' ', authorization) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"bearer") => {
            Some(token.trim_ascii().into())
        }
        Some((scheme, pair)) if scheme.eq_ignore_ascii_case(b"basic") => {
            let pair = BASE64_STANDARD.decode(pair.trim_ascii()).unwrap_or_default();
            split_at(b':', &pair).map(|(_, password)| password.to_vec().into())
        }
        _ => None,
    };
    let why = "a credential is needed; send Authorization: Bearer <token>, or Basic with the \
               token as the password";
    secret.filter(|secret: &Cow<[u8]>| !secret.is_empty()).ok_or(why.into())
}

fn split_at(separator: u8, bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = bytes.splitn(2, |&byte| byte == separator);
    parts.next().zip(parts.next())
}
