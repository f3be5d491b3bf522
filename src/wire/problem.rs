//! Errors as RFC 9457 problem documents. Every status and code stands here.

use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Kind};

pub const CONTENT_TYPE: &str = "application/problem+json";

/// How much of each end of an overlong detail is kept: the cause, and the remedy.
const DETAIL_END_CHARS: usize = 400;

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// Always `about:blank`.
    pub r#type: String,
    /// The name of the status.
    pub title: String,
    pub status: u16,
    /// Stable, for programs to match on.
    pub code: String,
    /// The cause and the remedy, for people.
    pub detail: String,
    /// Where a selector goes wrong, in characters from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    /// 20: no reply in time. 30: not sent. 31: perhaps sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jms_status: Option<u8>,
}

impl From<Error> for Problem {
    fn from(Error { kind, detail }: Error) -> Self {
        let (status, code) = status_and_code(kind);
        Self {
            r#type: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            code: code.to_owned(),
            detail: abridge(detail),
            position: if let Kind::BadSelector { position } = kind { Some(position) } else { None },
            jms_status: match kind {
                Kind::ReplyTimeout => Some(20),
                Kind::BrokerUnavailable | Kind::ShuttingDown | Kind::StorageFull => Some(30),
                Kind::OutcomeUnknown => Some(31),
                _ => None,
            },
        }
    }
}

pub fn status_and_code(kind: Kind) -> (StatusCode, &'static str) {
    match kind {
        Kind::BadOption => (StatusCode::BAD_REQUEST, "bad-option"),
        Kind::BadName => (StatusCode::BAD_REQUEST, "bad-name"),
        Kind::BadBody => (StatusCode::BAD_REQUEST, "bad-body"),
        Kind::BadSelector { .. } => (StatusCode::BAD_REQUEST, "bad-selector"),
        Kind::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
        Kind::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
        Kind::OriginNotAllowed => (StatusCode::FORBIDDEN, "origin-not-allowed"),
        Kind::HostNotAllowed => (StatusCode::FORBIDDEN, "host-not-allowed"),
        Kind::NotFound => (StatusCode::NOT_FOUND, "not-found"),
        Kind::MethodNotAllowed => (StatusCode::METHOD_NOT_ALLOWED, "method-not-allowed"),
        Kind::Conflict => (StatusCode::CONFLICT, "conflict"),
        Kind::LeaseLost => (StatusCode::GONE, "lease-lost"),
        Kind::InboxGone => (StatusCode::GONE, "inbox-gone"),
        Kind::CursorExpired => (StatusCode::GONE, "cursor-expired"),
        Kind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
        Kind::UnsupportedMediaType => {
            (StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported-media-type")
        }
        Kind::IdempotencyMismatch => (StatusCode::UNPROCESSABLE_ENTITY, "idempotency-mismatch"),
        Kind::RateLimited { .. } => (StatusCode::TOO_MANY_REQUESTS, "rate-limited"),
        Kind::DestinationFull => (StatusCode::TOO_MANY_REQUESTS, "destination-full"),
        Kind::LimitReached => (StatusCode::TOO_MANY_REQUESTS, "limit-reached"),
        Kind::UnsupportedByBroker => (StatusCode::NOT_IMPLEMENTED, "unsupported-by-broker"),
        Kind::OutcomeUnknown => (StatusCode::BAD_GATEWAY, "outcome-unknown"),
        Kind::BrokerUnavailable => (StatusCode::SERVICE_UNAVAILABLE, "broker-unavailable"),
        Kind::ShuttingDown => (StatusCode::SERVICE_UNAVAILABLE, "shutting-down"),
        Kind::ReplyTimeout => (StatusCode::GATEWAY_TIMEOUT, "reply-timeout"),
        Kind::StorageFull => (StatusCode::INSUFFICIENT_STORAGE, "storage-full"),
    }
}

/// A detail may quote what the client sent, which can be megabytes long.
fn abridge(mut detail: String) -> String {
    let mut starts = detail.char_indices().map(|(start, _)| start);
    if let (Some(from), Some(to)) =
        (starts.nth(DETAIL_END_CHARS), starts.nth_back(DETAIL_END_CHARS))
    {
        detail.replace_range(from..to, "…");
    }
    detail
}
