//! Times each request, gives it an id when one is needed, and logs it if the level asks for that.
//!
//! A line names the route and the problem's code. It never quotes the request, whose path and query
//! hold receipts, tickets and keys.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::extract::Request;
use axum::response::Response;
use http::{HeaderMap, HeaderName, HeaderValue};
use tracing::Level;

use super::connection::Exchange;
use crate::error::Kind;
use crate::metrics::{Metric, Timings};
use crate::wire::problem;

pub static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

const MAX_ID_BYTES: usize = 128;
const CLASSES: [&str; 4] = ["2xx", "3xx", "4xx", "5xx"];
/// Static pages, and requests that were refused before they reached a route.
const NO_ROUTE: &str = "other";

pub struct Observer {
    routes: Vec<(String, [Timings; CLASSES.len()])>,
}

/// A route's place in the observer, so that a request needs no look-up by name.
#[derive(Clone, Copy)]
pub struct RouteNumber(usize);

impl RouteNumber {
    /// Has `request` counted for this route.
    pub fn claim(self, request: &Request) {
        if let Some(exchange) = request.extensions().get::<Arc<Exchange>>() {
            exchange.route.store(self.0, Relaxed);
        }
    }
}

impl Observer {
    pub fn new(routes: impl Iterator<Item = String>) -> Self {
        let names = [NO_ROUTE.to_owned()].into_iter().chain(routes);
        Self { routes: names.map(|name| (name, Default::default())).collect() }
    }

    pub fn number(&self, route: &str) -> RouteNumber {
        RouteNumber(self.routes.iter().position(|(name, _)| name == route).unwrap_or(0))
    }

    pub fn begin(self: &Arc<Self>, headers: &HeaderMap) -> Observation {
        // A copy, since the original would keep hyper's read buffer for all of a long poll.
        let given = headers.get(&REQUEST_ID).map(HeaderValue::as_bytes).filter(|id| is_sane(id));
        let id = given.and_then(|id| HeaderValue::from_bytes(id).ok());
        Observation { observer: self.clone(), began: Instant::now(), id }
    }

    pub fn traffic(&self) -> Metric {
        let series = self.routes.iter().flat_map(|(route, classes)| {
            let used = CLASSES.iter().zip(classes).filter(|(_, timings)| !timings.is_empty());
            used.map(|(&class, timings)| {
                ([("route", route.clone()), ("status", class.to_owned())].into(), timings.read())
            })
        });
        Metric {
            name: "request_duration_seconds",
            about: "From a request's head until its response is ready.",
            series: series.collect(),
        }
    }
}

/// One request, until its response is ready.
pub struct Observation {
    observer: Arc<Observer>,
    began: Instant,
    id: Option<HeaderValue>,
}

impl Observation {
    pub fn end(self, exchange: &Exchange, response: &mut Response) {
        let Some((route, classes)) = self.observer.routes.get(exchange.route.load(Relaxed)) else {
            return;
        };
        let (took, status) = (self.began.elapsed(), response.status().as_u16());
        classes[usize::from(status / 100).clamp(2, 5) - 2].record(took);

        let failed = status >= 400;
        let wants_id = failed || tracing::enabled!(Level::TRACE);
        let Some(id) = self.id.or_else(|| wants_id.then(new_id)) else { return };
        let (request_id, ms) = (id.to_str().unwrap_or_default(), took.as_micros() as f64 / 1000.0);
        if failed {
            let kind = response.extensions().get::<Kind>();
            let code = kind.map(|&kind| problem::status_and_code(kind).1);
            tracing::debug!(request_id, route, status, code, ms, "refused or failed");
        } else {
            tracing::trace!(request_id, route, status, ms, "answered");
        }
        response.headers_mut().insert(&REQUEST_ID, id);
    }
}

/// The ids of common proxies and tracers pass. Nothing that could pose as a field of a log does.
fn is_sane(id: &[u8]) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len())
        && id.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/+=".contains(byte))
}

fn new_id() -> HeaderValue {
    uuid::Uuid::now_v7().to_string().try_into().expect("a UUID is printable ASCII")
}
