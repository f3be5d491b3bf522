//! One POST to a webhook's URL, and what its answer means.

use std::time::{Duration, SystemTime};

use http::StatusCode;
use http::header::RETRY_AFTER;
use reqwest::{Client, Response, Url};

use super::health::Fault;
use super::{SigningSecret, WebhookConfig};
use crate::broker::Delivery;
use crate::error::{Error, Kind};
use crate::gateway::outbound::{client_for, explain, read};
use crate::message::{Address, Timestamp};
use crate::offload::compute;
use crate::wire::envelope::Envelope;
use crate::wire::options::Opt;
use crate::wire::{Draft, Head, Limits, Submission, headers};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// Many servers close an idle connection after 5 seconds, and to race them would fail a delivery.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60 * 60);
/// How much of an unwanted body is read so that its connection can be used again.
const DRAINED_BYTES: usize = 64 << 10;
const DRAIN_TIME: Duration = Duration::from_millis(100);

pub struct Endpoint {
    client: Client,
    url: Url,
    secret: Option<SigningSecret>,
    limits: Limits,
}

pub struct Failure {
    pub fault: Fault,
    pub retry_after: Option<Duration>,
    /// For the log. It holds no part of the URL.
    pub why: String,
}

impl Endpoint {
    pub fn new(config: &WebhookConfig, limits: Limits) -> Result<Self, String> {
        let builder = client_for(&config.url, config.timeout)
            .no_proxy()
            // Shorter, so that a host that is away is told apart from a slow answer.
            .connect_timeout(LONGEST_CONNECT.min(config.timeout / 2))
            .pool_idle_timeout(IDLE_CONNECTION);
        let client = builder.build().map_err(explain)?;
        Ok(Self { client, url: config.url.clone(), secret: config.secret.clone(), limits })
    }

    /// Returns the reply, if the message asks for one.
    pub async fn post(&self, delivery: &Delivery, id: &str) -> Result<Option<Draft>, Failure> {
        let (message, count, id) = (delivery.message.clone(), delivery.count, id.to_owned());
        let (request, secret) = (self.client.post(self.url.clone()), self.secret.clone());
        let header_room = self.limits.response_header_bytes;
        let request = compute(message.footprint(), move || {
            let envelope = Envelope::delivered(&message, count, None);
            let (headers, body) = match headers::of_message(envelope, header_room) {
                Some(headers) => (headers, message.body.clone()),
                None => (headers::of_envelope(envelope), envelope.to_json().into()),
            };
            let timestamp = Timestamp::now().0 / 1000;
            let mut request = request.headers(headers);
            request = request.header("webhook-id", &id).header("webhook-timestamp", timestamp);
            if let Some(secret) = secret {
                request = request.header("webhook-signature", secret.sign(&id, timestamp, &body));
            }
            // Some servers refuse a POST that has no length, and an empty body would get none.
            Ok(request.header("content-length", body.len()).body(body))
        });
        let response = request.await?.send().await?;

        let failure = Failure::of_status(&response);
        if let (None, Some(reply_to)) = (&failure, &delivery.message.reply_to) {
            return self.read_reply(response, reply_to.clone()).await;
        }
        let _ = tokio::time::timeout(DRAIN_TIME, read(response, DRAINED_BYTES)).await;
        failure.map_or(Ok(None), Err)
    }

    /// Reads a response as if it were a send.
    async fn read_reply(&self, response: Response, to: Address) -> Result<Option<Draft>, Failure> {
        let mut head = Head::default();
        head.read(None, response.headers(), Opt::OF_MESSAGE, &self.limits)?;
        if head.gzip {
            let why = "it is compressed, which was not asked for; send it as it is";
            return Err(Kind::UnsupportedMediaType.because(why).into());
        }
        let bound = self.limits.message();
        let body = read(response, bound.most).await?;
        bound.check(body.len())?;
        let limits = self.limits;
        let reply = compute(body.len(), move || Submission::of_send(to, &head, body, &limits));
        Ok(reply.await?.drafts.pop())
    }
}

impl Failure {
    fn of_status(response: &Response) -> Option<Self> {
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        Some(Self {
            fault: fault(status)?,
            retry_after: retry_after.and_then(|text| read_retry_after(text, SystemTime::now())),
            why: format!("it answered {status}"),
        })
    }
}

fn fault(status: StatusCode) -> Option<Fault> {
    Some(match status.as_u16() {
        200..=299 => return None,
        429 => Fault::Throttled,
        502..=504 => Fault::Unavailable,
        // A wrong URL or secret gives these for every message.
        401 | 403..=405 | 407 | 408 | 410 => Fault::Unclear,
        400..=499 => Fault::Refused,
        _ => Fault::Unclear,
    })
}

/// Seconds or a date. One that asks for no wait leaves the usual backoff in force.
fn read_retry_after(text: &str, now: SystemTime) -> Option<Duration> {
    let date = || httpdate::parse_http_date(text).ok()?.duration_since(now).ok();
    let wait = text.parse().ok().map(Duration::from_secs).or_else(date)?;
    (!wait.is_zero()).then(|| wait.min(LONGEST_RETRY_AFTER))
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let fault = if error.is_connect() { Fault::Unreachable } else { Fault::Unclear };
        Self { fault, retry_after: None, why: explain(error) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let why = format!("its response cannot be a reply: {:?}", error.detail);
        Self { fault: Fault::Unclear, retry_after: None, why }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let now = httpdate::parse_http_date("Thu, 31 Jan 2030 12:00:00 GMT").unwrap();
        for (text, seconds) in [
            ("7", Some(7)),
            ("Thu, 31 Jan 2030 12:01:00 GMT", Some(60)),
            ("18446744073709551615", Some(3600)),
            ("Thu, 31 Jan 2030 11:00:00 GMT", None),
            ("0", None),
            ("soon", None),
        ] {
            assert_eq!(read_retry_after(text, now), seconds.map(Duration::from_secs), "{text}");
        }
    }
}
