//! The kinds of response that routes share.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Serialize;

use crate::error::{Error, Kind};
use crate::wire::problem::{self, Problem};
use crate::wire::{content, documents};

/// A body that holds what clients sent. No browser may run it, guess at it or keep it.
pub fn inert(mut headers: HeaderMap, body: impl Into<Body>) -> Response {
    headers.insert(X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    headers.insert(CONTENT_SECURITY_POLICY, const { HeaderValue::from_static("sandbox") });
    headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    let mut response = Response::new(body.into());
    *response.headers_mut() = headers;
    response
}

pub fn typed(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut headers = HeaderMap::with_capacity(6);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    inert(headers, body)
}

pub fn json(body: impl Into<Body>) -> Response {
    typed(content::JSON, body)
}

pub fn document(document: &impl Serialize) -> Response {
    json(documents::write(document))
}

pub fn no_content() -> Response {
    StatusCode::NO_CONTENT.into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, _) = problem::status_and_code(self.kind);
        let seconds = if let Kind::RateLimited { seconds } = self.kind { seconds } else { 1 };
        let kind = self.kind;
        let mut response = typed(problem::CONTENT_TYPE, documents::write(&Problem::from(self)));
        // For the log.
        response.extensions_mut().insert(kind);
        *response.status_mut() = status;
        if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        } else if status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Bearer realm="jmsgate""#);
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
