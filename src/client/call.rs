//! One request, from its options to an answer or an [`Error`].

use std::fmt::{Display, Write};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_LENGTH, RETRY_AFTER};
use http::{HeaderName, HeaderValue, Method};
use http_body::Frame;
use http_body_util::StreamBody;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Body, Response};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::error::causes;
use super::{Client, Error, Result};
use crate::message::format_duration;
use crate::wire::options::Opt;

/// How long an exchange may take, beyond any wait that it asks for.
const ANSWER_TIME: Duration = Duration::from_secs(120);
/// In bytes a second.
const SLOWEST_UPLOAD: u64 = 32 << 10;
/// A body that is held back takes room in the gateway, which the request before it may need.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

pub(super) struct Call<'a> {
    client: &'a Client,
    method: Method,
    url: String,
    headers: Vec<(HeaderName, &'a str)>,
    body: Bytes,
    last_byte: Option<oneshot::Receiver<()>>,
    time_limit: Option<Duration>,
}

impl Client {
    /// `target` is already percent-encoded, and may have a query.
    pub(super) fn call(&self, method: Method, target: impl Display) -> Call<'_> {
        Call {
            client: self,
            method,
            url: format!("{}{target}", self.base),
            headers: Vec::new(),
            body: Bytes::new(),
            last_byte: None,
            time_limit: Some(ANSWER_TIME),
        }
    }
}

impl<'a> Call<'a> {
    pub fn parameter(mut self, name: &str, value: &str) -> Self {
        let separator = if self.url.contains('?') { '&' } else { '?' };
        let [name, value] = [name, value].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
        write!(self.url, "{separator}{name}={value}").ok();
        self
    }

    pub fn option(self, option: Opt, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.parameter(option.spec().name, &value.to_string()),
            None => self,
        }
    }

    pub fn duration(self, option: Opt, value: Option<Duration>) -> Self {
        self.option(option, value.map(format_duration))
    }

    /// An option that says how long the gateway may hold its answer back.
    pub fn waiting(self, option: Opt, wait: Duration) -> Self {
        self.duration(option, Some(wait)).time_limit(wait.checked_add(ANSWER_TIME))
    }

    pub fn time_limit(self, time_limit: Option<Duration>) -> Self {
        Self { time_limit, ..self }
    }

    pub fn header(mut self, name: HeaderName, value: Option<&'a str>) -> Self {
        self.headers.extend(value.map(|value| (name, value)));
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Holds the body's last byte back until `turn` comes, and gives up if that is not soon.
    pub fn ending_on(self, turn: oneshot::Receiver<()>) -> Self {
        Self { last_byte: Some(turn), ..self }
    }

    /// The head of a successful answer.
    pub async fn send(self) -> Result<Response> {
        let Self { client, method, url, headers, body, last_byte, time_limit } = self;
        let upload_time = Duration::from_secs(body.len() as u64 / SLOWEST_UPLOAD);
        let request = client.http.request(method, url);
        let mut request = match last_byte {
            Some(turn) => request.header(CONTENT_LENGTH, body.len()).body(held(body, turn)),
            None => request.body(body),
        };
        for (name, value) in headers {
            let why =
                |_| Error::Invalid(format!("the {name} holds a control character; remove it"));
            request = request.header(&name, HeaderValue::from_str(value).map_err(why)?);
        }
        if let Some(time_limit) = time_limit {
            request = request.timeout(time_limit.saturating_add(upload_time));
        }
        let response = request.send().await.map_err(|error| match error {
            error if error.is_builder() => Error::Invalid(causes(error)),
            error if error.is_connect() => {
                Error::Unreachable { url: client.base.to_string(), cause: causes(error) }
            }
            error => interrupted(error),
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let seconds = header(&response, &RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
        let retry_after = seconds.map(Duration::from_secs);
        Err(Error::Problem { problem: document(response).await?, retry_after })
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        document(self.send().await?).await
    }
}

fn held(mut body: Bytes, turn: oneshot::Receiver<()>) -> Body {
    let last = body.split_off(body.len().saturating_sub(1));
    let last = async move {
        let turn = timeout(LONGEST_HOLD, turn).await.ok().and_then(|turn| turn.ok());
        turn.map(|()| last).ok_or("its turn did not come")
    };
    let pieces = stream::iter([Ok(body)]).chain(stream::once(last));
    Body::wrap(StreamBody::new(pieces.map(|piece| piece.map(Frame::data))))
}

async fn document<T: DeserializeOwned>(response: Response) -> Result<T> {
    let status = response.status().as_u16();
    serde_json::from_slice(&body(response).await?).map_err(|_| Error::Foreign(status))
}

/// Each piece is let go once it is copied, so a large answer is never held twice.
pub(super) async fn body(mut response: Response) -> Result<Vec<u8>> {
    const MOST_RESERVED: u64 = 64 << 20;
    let announced = response.content_length().unwrap_or(0);
    let mut body = Vec::with_capacity(announced.min(MOST_RESERVED) as usize);
    while let Some(piece) = response.chunk().await.map_err(interrupted)? {
        body.extend_from_slice(&piece);
    }
    Ok(body)
}

pub(super) fn header(response: &Response, name: &HeaderName) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

pub(super) fn interrupted(error: reqwest::Error) -> Error {
    Error::Interrupted(causes(error))
}
