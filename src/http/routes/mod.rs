//! The routes. Each is declared once, for both the router and the OpenAPI document.

mod activemq;
mod backup;
mod events;
mod leases;
mod manage;
mod metrics;
mod pages;
mod receive;
mod request;
mod send;
mod service;
mod tickets;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on_service};
use futures_util::FutureExt;
use futures_util::future::{Either, ready};
use http::header::CONNECTION;
use http::{Method, Uri};
use tower::service_fn;
use utoipa::openapi::HttpMethod;

use super::call::Call;
use super::door::{self, Needs};
use super::observer::RouteNumber;
use super::openapi::Operation;
use super::{App, cluster};
use crate::error::{Error, Kind, Result};
use crate::gateway::access::Right;

type Mount = Box<dyn FnOnce(Arc<App>, RouteNumber) -> MethodRouter>;

pub struct Route {
    pub operation: Operation,
    pub needs: Needs,
    mount: Mount,
}

impl Operation {
    /// Its handler gets only callers who are let in, and only the options that it declares.
    fn to<H, F>(self, needs: Needs, handler: H) -> Route
    where
        H: Fn(Box<Call>) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Result<Response>> + Send + 'static,
    {
        let (method, accepted) = (filter(&self.method), self.options);
        let handler = move |call: Box<Call>| match call.app.cluster.clone() {
            None => Either::Left(handler(call)),
            Some(ours) => Either::Right(cluster::route(ours, call, handler.clone()).boxed()),
        };
        let mount = move |app: Arc<App>, number: RouteNumber| {
            let service = service_fn(move |request: Request| {
                number.claim(&request);
                let Some(caller) = door::recognize(&app, needs, &request) else {
                    let (admitting, handler) =
                        (door::admit(app.clone(), request, accepted), handler.clone());
                    return Either::Right(Box::pin(async move {
                        Ok(match admitting.await {
                            Ok(call) => handler(call).await.into_response(),
                            Err(refusal) => refusal,
                        })
                    }));
                };
                let call = Call::read(&app, request, accepted, caller);
                let answer = match call.and_then(|call| call.caller.spend().map(|()| call)) {
                    Ok(call) => Either::Left(handler(call)),
                    Err(error) => Either::Right(ready(Err(error))),
                };
                Either::Left(answer.map(|answer| Ok::<_, Infallible>(answer.into_response())))
            });
            on_service(method, service)
        };
        Route { operation: self, needs, mount: Box::new(mount) }
    }
}

fn filter(method: &HttpMethod) -> MethodFilter {
    match method {
        HttpMethod::Post => MethodFilter::POST,
        HttpMethod::Put => MethodFilter::PUT,
        HttpMethod::Delete => MethodFilter::DELETE,
        _ => MethodFilter::GET,
    }
}

pub fn all() -> impl Iterator<Item = Route> {
    let families = [
        send::routes,
        receive::routes,
        events::routes,
        leases::routes,
        request::routes,
        tickets::routes,
        manage::routes,
        backup::routes,
        service::routes,
        metrics::routes,
    ];
    families.into_iter().flat_map(|family| family())
}

pub fn names() -> impl Iterator<Item = String> {
    all().map(|route| route.operation.id).chain(activemq::NAMES.map(String::from))
}

pub fn router(app: &Arc<App>) -> Router {
    let mount = |router: Router, Route { operation, mount, .. }| {
        // A parameter is the rest of the path, slashes and all.
        router.route(
            &operation.path.replace('{', "{*"),
            mount(app.clone(), app.observer.number(&operation.id)),
        )
    };
    let router = all()
        .fold(pages::router(), mount)
        .merge(activemq::router(app))
        .fallback(not_found)
        .method_not_allowed_fallback(not_allowed);
    match app.cluster.clone() {
        Some(ours) => router.layer(from_fn_with_state(ours, cluster::meet)),
        None => router,
    }
}

/// Gives every request the same refusal, and closes its connection.
pub fn refusing(error: Error) -> Router {
    Router::new().fallback(move || ready(([(CONNECTION, "close")], error.clone())))
}

async fn not_found(uri: Uri) -> Error {
    Kind::NotFound.because(format!(
        "there is no route {:?}; see /docs, or try /jms/production/queue/<name>",
        uri.path()
    ))
}

async fn not_allowed(method: Method, uri: Uri) -> Error {
    Kind::MethodNotAllowed.because(format!(
        "{:?} does not take {method}; use a method from the Allow header, as in curl -X POST",
        uri.path()
    ))
}
