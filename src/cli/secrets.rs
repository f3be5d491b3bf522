//! The `[[token]]`, `[jwt]` and `[tls]` tables: all that SIGHUP reloads.
//!
//! An error names a key and never its value, even a path, since a secret may stand there by mistake.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use encoding_rs::UTF_8;
use serde::Deserialize;

use super::file::File;
use super::values::Period;
use crate::gateway::access::jwt::{Algorithm, Issuer, Jwks, Key, Keys, Terms};
use crate::gateway::access::{Credentials, Fingerprint, Rate, Role, Rules, fingerprint};
use crate::http::Certificate;

const JWKS_REFRESH: Duration = Duration::from_secs(5 * 60);
/// Where other machines can connect, since nothing throttles their guesses.
const MIN_TOKEN_BYTES: usize = 16;

#[derive(Deserialize)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [[token]] table")]
pub struct Token {
    name: String,
    secret: Option<Secret>,
    secret_file: Option<PathBuf>,
    sha256: Option<Secret>,
    send: Vec<String>,
    receive: Vec<String>,
    manage: Vec<String>,
    monitor: Vec<String>,
    rate_limit: Option<Rate>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "one [jwt] table")]
pub struct Jwt {
    secret: Option<Secret>,
    secret_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    jwks_url: Option<Secret>,
    jwks_refresh: Option<Period>,
    issuer: Option<String>,
    audience: String,
    algorithms: Vec<Algorithm>,
    subject_claim: Option<String>,
    send: Vec<String>,
    receive: Vec<String>,
    manage: Vec<String>,
    monitor: Vec<String>,
    scope: BTreeMap<String, Rules>,
    rate_limit: Option<Rate>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [tls] table")]
pub struct Tls {
    cert_file: PathBuf,
    key_file: PathBuf,
}

pub struct Secrets {
    pub credentials: Credentials,
    pub certificate: Option<Certificate>,
}

impl Secrets {
    /// Takes its tables out of `file`, and reads the files that they name.
    pub fn load(file: &mut File, listen: SocketAddr) -> Result<Self, String> {
        let shortest = if listen.ip().to_canonical().is_loopback() { 1 } else { MIN_TOKEN_BYTES };
        let mut credentials = Credentials::default();
        for token in file.token.drain(..) {
            let place = format!("[[token]] {:?}", token.name);
            token.add_to(&mut credentials, shortest).map_err(within(&place))?;
        }
        credentials.issuer = file.jwt.take().map(Jwt::load).transpose().map_err(within("[jwt]"))?;
        let certificate = file.tls.take().map(Tls::load).transpose().map_err(within("[tls]"))?;
        Ok(Self { credentials, certificate })
    }
}

impl Token {
    fn add_to(self, credentials: &mut Credentials, shortest: usize) -> Result<(), String> {
        let Self { name, secret, secret_file, sha256, send, receive, manage, monitor, rate_limit } =
            self;
        if name.is_empty() {
            return Err("name is missing; give it one, as in name = \"shop\"".to_owned());
        }
        let secret = match (given_secret(secret, secret_file)?, sha256) {
            (Some(secret), None) if secret.len() < shortest => {
                return Err(format!(
                    "other machines could guess the secret; use {shortest} bytes or more, as from \
                     `openssl rand -hex 32`"
                ));
            }
            (Some(secret), None) => fingerprint(secret.as_bytes()),
            (None, Some(Secret(hex))) => parse_fingerprint(hex.trim())
                .ok_or("sha256 is not 64 hex digits; use `printf %s \"$secret\" | sha256sum`")?,
            _ => return Err("give it exactly one of secret, secret-file and sha256".to_owned()),
        };
        let role = role(Rules { send, receive, manage, monitor })?;
        credentials.add_token(&name, secret, &role, rate_limit)
    }
}

impl Jwt {
    fn load(self) -> Result<Issuer, String> {
        let secret = given_secret(self.secret, self.secret_file)?;
        let keys = match (secret, self.key_file, self.jwks_url) {
            (Some(secret), None, None) => Keys::Fixed(vec![Key::of_secret(secret.as_bytes())?]),
            (None, Some(path), None) => {
                Keys::Fixed(Key::of_pem(&read("key-file", &path)?).map_err(within("key-file"))?)
            }
            (None, None, Some(Secret(url))) => {
                let every = self.jwks_refresh.map_or(JWKS_REFRESH, |period| period.0);
                Keys::Fetched(Arc::new(Jwks::new(&url, every).map_err(within("jwks-url"))?))
            }
            _ => {
                return Err(
                    "give it exactly one of jwks-url, key-file, secret and secret-file".into()
                );
            }
        };
        if self.audience.is_empty() {
            return Err("audience is missing; name the aud claim of this gateway's JWTs, so that \
                        those for other services are refused"
                .to_owned());
        }
        let Self { send, receive, manage, monitor, .. } = self;
        let scopes = self.scope.into_iter().map(|(scope, rules)| Ok((scope, role(rules)?)));
        let terms = Terms {
            issuer: self.issuer,
            audience: self.audience,
            algorithms: self.algorithms,
            subject_claim: self.subject_claim.unwrap_or_else(|| "sub".to_owned()),
            role: role(Rules { send, receive, manage, monitor })?,
            scopes: scopes.collect::<Result<_, String>>()?,
            rate: self.rate_limit,
        };
        Ok(Issuer::new(keys, terms))
    }
}

impl Tls {
    fn load(self) -> Result<Certificate, String> {
        Certificate::of_pem(
            &read("cert-file", &self.cert_file)?,
            &read("key-file", &self.key_file)?,
        )
    }
}

fn role(rules: Rules) -> Result<Role, String> {
    Role::try_from(rules).map_err(|error| error.detail)
}

/// Space around a secret is not part of it, since a header could not carry that.
pub fn given_secret(
    inline: Option<Secret>,
    file: Option<PathBuf>,
) -> Result<Option<String>, String> {
    let text = match (inline, file) {
        (None, None) => return Ok(None),
        (Some(Secret(text)), None) => text,
        (None, Some(path)) => read("secret-file", &path)?,
        (Some(_), Some(_)) => return Err("give it secret or secret-file, not both".to_owned()),
    };
    match text.trim() {
        secret if secret.is_empty() || secret.contains(char::is_control) => {
            Err("the secret is not one line of text; make one with `openssl rand -hex 32`".into())
        }
        secret => Ok(Some(secret.to_owned())),
    }
}

fn read(key: &str, path: &Path) -> Result<String, String> {
    let bytes = fs::read(path).map_err(|error| format!("cannot read {key}: {error}"))?;
    match UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(format!("{key} is not a text file; save a key as PEM, and a secret as UTF-8")),
    }
}

fn parse_fingerprint(hex: &str) -> Option<Fingerprint> {
    let digits: Vec<u32> = hex.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, []) = digits.as_chunks() else { return None };
    pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect::<Vec<_>>().try_into().ok()
}

fn within<E: fmt::Display>(place: &str) -> impl Fn(E) -> String {
    move |why| format!("{place}: {why}")
}
