//! A request's body, which keeps its connection usable even if nobody reads it.
//!
//! When an HTTP/1 body is dropped before it has arrived, hyper closes the connection, often after
//! an answer that did not say so. The client's next request on it would then be lost.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use bytes::Bytes;
use http::header::EXPECT;
use http::{Request, Version};
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;

use crate::http::body::drain;

/// A client with more left to write notices the close while it writes.
const MOST_DRAINED_BYTES: u64 = 1 << 20;

pub struct Arriving {
    /// Until it has ended.
    body: Option<Incoming>,
    drains: bool,
}

impl Arriving {
    pub fn wrap(request: Request<Incoming>) -> Request<Self> {
        // To read a body that waits for `100 Continue` would be to ask for it.
        let drains =
            request.version() != Version::HTTP_2 && !request.headers().contains_key(EXPECT);
        request.map(|body| Self { body: Some(body), drains })
    }
}

impl http_body::Body for Arriving {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(body).poll_frame(cx));
        self.body.take_if(|_| frame.is_none());
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map_or(SizeHint::with_exact(0), Incoming::size_hint)
    }
}

impl Drop for Arriving {
    fn drop(&mut self) {
        if self.drains
            && !self.is_end_stream()
            && self.size_hint().lower() <= MOST_DRAINED_BYTES
            && let Some(body) = self.body.take()
        {
            drain(Body::new(body));
        }
    }
}
