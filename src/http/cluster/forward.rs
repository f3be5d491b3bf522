//! Takes a request to another gateway, and its response back.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use constant_time_eq::constant_time_eq;
use futures_util::stream::try_unfold;
use http::header::{CONNECTION, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use reqwest::RequestBuilder;
use tokio::time::timeout;

use super::{Cluster, GREETING, HANDOVER, HANDOVER_PATH, Location};
use crate::broker::{Claim, Custodian, Receipt};
use crate::error::{Kind, Result};
use crate::gateway::explain;
use crate::http::App;
use crate::http::call::Call;
use crate::http::connection::Exchange;

/// How long another gateway may be silent, beyond a wait that was asked for. It outlasts the
/// default waits and a stream's heartbeat.
pub const PATIENCE: Duration = Duration::from_secs(60);
const REPORT_TIME: Duration = Duration::from_secs(3);
/// With those that start with `jms-`, all that a route reads. The body has been inflated.
const CARRIED: [&str; 5] =
    ["authorization", "content-type", "idempotency-key", "last-event-id", "traceparent"];

impl Cluster {
    pub(super) fn request(&self, to: &Location, method: Method, target: &str) -> RequestBuilder {
        // In a URL it would become a slash.
        let target = target.replace('\\', "%5C");
        let request = self.client.request(method, [to.as_str(), &target].concat());
        request.header(GREETING, self.secret.greetings(to).request)
    }

    /// A client's request as it came, but for its body.
    pub(super) fn copy(&self, to: &Location, original: &Parts) -> RequestBuilder {
        let carried = original.headers.iter().filter(|(name, _)| {
            name.as_str().starts_with("jms-") || CARRIED.contains(&name.as_str())
        });
        let headers: HeaderMap = carried.map(|(name, value)| (name.into(), value.into())).collect();
        let target = original.uri.path_and_query().map_or("/", |target| target.as_str());
        self.request(to, original.method.clone(), target).headers(headers)
    }

    /// None if the gateway is gone, in which case it has done nothing.
    pub(super) async fn send(
        &self,
        to: &Location,
        request: RequestBuilder,
        wait: Duration,
    ) -> Result<Option<reqwest::Response>> {
        let response = match timeout(wait + PATIENCE, request.send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if error.is_connect() || error.is_builder() => {
                let (to, cause) = (to.as_str(), explain(error));
                // Gateways come and go, but this one is there and set up wrongly.
                if cause.contains("certificate") {
                    tracing::warn!(
                        "the gateway at {to} is not trusted ({cause}); set SSL_CERT_FILE"
                    );
                } else {
                    tracing::debug!("the gateway at {to} cannot be reached ({cause})");
                }
                return Ok(None);
            }
            _ => {
                return Err(Kind::OutcomeUnknown.because(
                    "the gateway that this request was passed to did not answer; it may have acted",
                ));
            }
        };
        let expected = self.secret.greetings(to).response;
        match response.headers().get(GREETING) {
            Some(given) if constant_time_eq(given.as_bytes(), expected.as_bytes()) => {
                Ok(Some(response))
            }
            // A gateway with too many connections says so before it looks at a request.
            _ if response.status() == StatusCode::TOO_MANY_REQUESTS => Err(Kind::LimitReached
                .because("the gateway that this request belongs to is too busy; try again")),
            _ => {
                tracing::warn!(
                    "{} answered {}, and not as the gateway that advertised that URL",
                    to.as_str(),
                    response.status()
                );
                Ok(None)
            }
        }
    }

    /// A claim on whatever `to` will answer a receive with. Its receipt names that hand-over.
    pub(super) fn claim(self: &Arc<Self>, to: &Location) -> Claim {
        let name = Receipt(uuid::Uuid::now_v7().to_string());
        Claim::new(name, Arc::new(Holder { cluster: self.clone(), gateway: to.clone() }))
    }
}

/// The gateway that holds the messages of a forwarded receive.
struct Holder {
    cluster: Arc<Cluster>,
    gateway: Location,
}

impl Holder {
    /// If the report is lost the messages go back in the end, so they are at worst repeated.
    fn report(&self, method: Method, name: &Receipt) {
        let Self { cluster, gateway } = self;
        let report = cluster.request(gateway, method, HANDOVER_PATH).header(HANDOVER, &name.0);
        cluster.reports.spawn_on(report.timeout(REPORT_TIME).send(), &cluster.runtime);
    }
}

impl Custodian for Holder {
    fn consume(&self, name: &Receipt) {
        self.report(Method::POST, name);
    }

    fn hand_back(&self, name: &Receipt) {
        self.report(Method::DELETE, name);
    }
}

/// Streams a response on to the client. `claim` is consumed once the client has been sent all of it.
pub fn pass_on(call: &Call, mut from: reqwest::Response, mut claim: Option<Claim>) -> Response {
    let (status, length) = (from.status(), from.content_length());
    let mut headers = std::mem::take(from.headers_mut());
    if let Some(needless) = claim.take_if(|_| !headers.contains_key(HANDOVER)) {
        needless.keep();
    }
    for name in [GREETING, HANDOVER, CONNECTION, TRANSFER_ENCODING] {
        headers.remove(name);
    }
    let (app, exchange) = (call.app.clone(), call.exchange.clone());
    let mut relay = Relay { from, left: length, claim, app, exchange };
    let mut response = Response::new(if length == Some(0) {
        relay.count(0);
        Body::empty()
    } else {
        Body::from_stream(try_unfold(relay, Relay::next))
    });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

struct Relay {
    from: reqwest::Response,
    /// An event stream has no length.
    left: Option<u64>,
    claim: Option<Claim>,
    app: Arc<App>,
    exchange: Arc<Exchange>,
}

impl Relay {
    async fn next(mut self) -> io::Result<Option<(Bytes, Self)>> {
        let piece = tokio::select! {
            piece = timeout(PATIENCE, self.from.chunk()) => piece?.map_err(io::Error::other)?,
            () = self.app.gateway.stopped(), if self.left.is_none() => None,
        };
        Ok(piece.map(|piece| {
            self.count(piece.len());
            (piece, self)
        }))
    }

    fn count(&mut self, bytes: usize) {
        self.left = self.left.map(|left| left.saturating_sub(bytes as u64));
        if self.left == Some(0) {
            self.exchange.hand_over(self.claim.take().into_iter().collect(), false);
        }
    }
}
