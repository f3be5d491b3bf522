//! What the gateway's own HTTP requests share: those of webhooks, and those for an issuer's keys.

use std::error::Error;
use std::iter::successors;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response, Url};

pub fn client_for(url: &Url, timeout: Duration) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("jmsgate/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .timeout(timeout);
    // Plain HTTP has to work on a system that has no root certificates, and no proxy may read it.
    if url.scheme() == "http" { builder.tls_certs_only([]).no_proxy() } else { builder }
}

/// Stops at the first chunk that goes past `most`.
pub async fn read(mut response: Response, most: usize) -> reqwest::Result<Bytes> {
    let mut body = BytesMut::new();
    while body.len() <= most
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

/// The innermost cause. The URL is left out, since any part of it may be a credential.
pub fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause = successors(error.source(), |cause| (*cause).source()).last();
    cause.map_or_else(|| error.to_string(), ToString::to_string)
}
