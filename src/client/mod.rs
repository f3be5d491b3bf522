//! A typed client of the HTTP API. The command line is built on it.
//!
//! No method repeats a request by itself; [`Retry`] does that where it is safe.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use jmsgate::client::{Client, Endpoint, Outgoing};
//! use jmsgate::message::Address;
//!
//! let client = Client::new(Endpoint { url: "http://127.0.0.1:8888", ..Endpoint::default() })?;
//! let message = Outgoing { body: "Hello".into(), ..Outgoing::default() };
//! let sent = client.send(&Address::parse("queue/orders")?, &message).await?;
//! println!("{}", sent.id);
//! # Ok(())
//! # }
//! ```

mod call;
mod error;
mod manage;
mod page;
mod receive;
mod retry;
mod send;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use reqwest::{Certificate, Url, redirect};

pub use error::{Error, Result};
pub use manage::Download;
pub use page::{Arriving, Envelope, Messages, Page, Str};
pub use receive::Receive;
pub use retry::{Repeat, Retry};
pub use send::{Begun, Outgoing, Sent};

pub use crate::wire::Settlement;

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Less than the gateway's own, so that no request meets a connection as it is being closed.
const IDLE_TIME: Duration = Duration::from_secs(20);
/// Longer than the longest poll.
const LONGEST_SILENCE: Duration = Duration::from_secs(10 * 60);

/// Where a gateway is, and how to be let in.
#[derive(Clone, Copy, Default)]
pub struct Endpoint<'a> {
    /// With no scheme, `http://` is meant. It may end in the path that a proxy serves it under.
    pub url: &'a str,
    /// A static token or a JWT.
    pub token: Option<&'a str>,
    /// Certificates in PEM, trusted in place of the system's.
    pub ca: Option<&'a [u8]>,
}

/// Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// With no trailing slash.
    base: Arc<str>,
}

impl Client {
    pub fn new(Endpoint { url, token, ca }: Endpoint<'_>) -> Result<Self> {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds anywhere"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let url = parse_url(url)?;
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("jmsgate/", env!("CARGO_PKG_VERSION")))
            .default_headers(authorization(token)?)
            // A redirect would turn a send into a GET.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .pool_idle_timeout(IDLE_TIME)
            .read_timeout(LONGEST_SILENCE);
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        // Plain HTTP needs no certificates, and a minimal container has none to load.
        if ca.is_some() || url.scheme() == "http" {
            builder = builder.tls_certs_only(ca.map(certificates).transpose()?.unwrap_or_default());
        }
        let http = builder.build().map_err(|error| Error::Invalid(error::causes(error)))?;
        Ok(Self { http, base: url.as_str().trim_end_matches('/').into() })
    }
}

/// A refusal does not quote the URL, which may hold a secret.
fn parse_url(text: &str) -> Result<Url> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&[scheme, text.trim()].concat()).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none()
    });
    let why = match url {
        Some(url) if url.username().is_empty() && url.password().is_none() => return Ok(url),
        Some(_) => "the gateway's URL holds a user or a password; give the token by itself",
        None => "the gateway's URL is not valid; write it like http://127.0.0.1:8888",
    };
    Err(Error::Invalid(why.to_owned()))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn authorization(token: Option<&str>) -> Result<HeaderMap> {
    let Some(token) = token.map(str::trim).filter(|token| !token.is_empty()) else {
        return Ok(HeaderMap::new());
    };
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
        Error::Invalid("the token holds a control character; check how it was copied".to_owned())
    })?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

fn certificates(pem: &[u8]) -> Result<Vec<Certificate>> {
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    let why = "the CA file holds no certificate; give one in PEM, with BEGIN CERTIFICATE";
    let found = Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| Error::Invalid(why.to_owned()))
}
