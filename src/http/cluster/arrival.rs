//! The far end of a forward.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;
use foldhash::HashMap;
use http::{HeaderValue, Method};
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::{Cluster, GREETING, HANDOVER, HANDOVER_PATH};
use crate::error::Kind;
use crate::http::connection::{Exchange, Handover};
use crate::http::respond;

/// If no word comes for this long, the forwarding gateway has gone and the messages go back.
const PARKING_TIME: Duration = Duration::from_secs(60);

/// Messages that have reached another gateway, but not yet its client. The broker's budget for
/// messages on their way bounds them.
#[derive(Default)]
pub struct Parked(Mutex<HashMap<HeaderValue, (Handover, AbortOnDropHandle<()>)>>);

impl Cluster {
    fn park(self: &Arc<Self>, name: HeaderValue, handover: Handover) {
        let (cluster, overdue) = (self.clone(), name.clone());
        let timer = AbortOnDropHandle::new(tokio::spawn(async move {
            sleep(PARKING_TIME).await;
            cluster.unpark(&overdue);
        }));
        let _displaced = self.parked.0.lock().insert(name, (handover, timer));
    }

    fn unpark(&self, name: &HeaderValue) -> Option<Handover> {
        self.parked.0.lock().remove(name).map(|(handover, _)| handover)
    }
}

/// Wraps every route. It does nothing to a request that comes from a client.
pub async fn meet(State(cluster): State<Arc<Cluster>>, request: Request, next: Next) -> Response {
    let Some(greeting) = request.headers().get(GREETING) else { return next.run(request).await };
    if !constant_time_eq(greeting.as_bytes(), cluster.greetings.request.as_bytes()) {
        let why = "this was forwarded for another gateway, or with another cluster-secret; give \
                   each gateway an --advertise URL of its own, and all the same secret";
        return Kind::Forbidden.because(why).into_response();
    }
    let exchange = request.extensions().get::<Arc<Exchange>>().cloned();
    let response = match request.headers().get(HANDOVER).cloned().zip(exchange) {
        None => next.run(request).await,
        Some((name, _)) if request.uri().path() == HANDOVER_PATH => {
            if let Some(handover) = cluster.unpark(&name)
                && request.method() == Method::POST
            {
                handover.complete();
            }
            respond::no_content()
        }
        Some((name, exchange)) => {
            let mut response = next.run(request).await;
            let handover = exchange.take_handover();
            if !handover.is_empty() {
                cluster.park(name.clone(), handover);
                response.headers_mut().insert(HANDOVER, name);
            }
            response
        }
    };
    ([(GREETING, cluster.greetings.response.as_str())], response).into_response()
}
