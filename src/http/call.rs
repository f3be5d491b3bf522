//! A request as a handler gets it: routed, and with its options read.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use bytes::Bytes;
use http::request::Parts;
use percent_encoding::percent_decode_str;

use super::App;
use super::body;
use super::budget::Share;
use super::connection::Exchange;
use crate::broker::Receipt;
use crate::error::Result;
use crate::gateway::access::Caller;
use crate::message::{Source, Text};
use crate::wire::options::Opt;
use crate::wire::{Bound, Head};

pub struct Call {
    pub app: Arc<App>,
    pub caller: Caller,
    pub head: Head,
    /// What follows `/jms/<action>/`, still percent-encoded.
    pub target: Text,
    pub exchange: Arc<Exchange>,
    /// The method is HEAD, so the response's body will be thrown away.
    pub wants_head_only: bool,
    /// Kept only in a cluster, where the request may have to be passed on.
    pub original: Option<Box<Parts>>,
    body: Body,
}

impl Call {
    /// It is boxed so that the futures that pass it on stay small.
    pub fn read(
        app: &Arc<App>,
        request: Request,
        accepted: &[Opt],
        caller: Caller,
    ) -> Result<Box<Self>> {
        let (mut parts, body) = request.into_parts();
        let mut call = Box::new(Self {
            app: app.clone(),
            caller,
            head: Head::default(),
            target: parts.uri.path().splitn(4, '/').nth(3).unwrap_or_default().into(),
            exchange: parts.extensions.remove().expect("the connection adds it to every request"),
            wants_head_only: parts.method == http::Method::HEAD,
            original: None,
            body,
        });
        call.head.read(parts.uri.query(), &parts.headers, accepted, &app.limits)?;
        call.original = app.cluster.is_some().then(|| Box::new(parts));
        Ok(call)
    }

    pub fn source(&self) -> Result<Source> {
        Source::parse_encoded(&self.target)
    }

    pub fn receipt(&self) -> Receipt {
        Receipt(percent_decode_str(self.target.trim_end_matches('/')).decode_utf8_lossy().into())
    }

    pub fn body(&mut self, bound: Bound) -> impl Future<Output = Result<(Bytes, Share)>> {
        self.app.bodies.read(&mut self.body, self.head.gzip, bound)
    }

    /// Puts back what [`Self::body`] gave, to be read again.
    pub fn restore_body(&mut self, body: Bytes) {
        (self.body, self.head.gzip) = (body.into(), false);
    }

    /// Lets go of a body that has no meaning, so that it does not block the connection.
    pub fn ignore_body(&mut self) {
        // Dropping an HTTP/2 body resets its stream, and some clients then discard the response.
        if self.exchange.multiplexed {
            body::drain(std::mem::take(&mut self.body));
        } else {
            self.body = Body::empty();
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.ignore_body();
    }
}
