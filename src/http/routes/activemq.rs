//! ActiveMQ Classic's REST API. It is no part of our own, so the OpenAPI document leaves it out.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use http::header::{ALLOW, CONTENT_TYPE, COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};

use crate::broker::Delivery;
use crate::error::{Kind, Result};
use crate::gateway::Poller;
use crate::http::call::Call;
use crate::http::{App, door, guard, respond};
use crate::offload::compute;
use crate::wire::activemq::{self, Parameters, Posted};
use crate::wire::options::Opt;
use crate::wire::{content, headers};

/// The routes' names in metrics and logs.
pub const NAMES: [&str; 2] = ["activemqSend", "activemqReceive"];
const MESSAGE_ID: HeaderName = HeaderName::from_static("messageid");
const SESSION: &str = "JSESSIONID=";

pub fn router(app: &Arc<App>) -> Router {
    let [sending, receiving] = NAMES.map(|name| app.observer.number(name));
    let app = app.clone();
    let servlet = any(move |request: Request| {
        if request.method() == Method::POST { sending } else { receiving }.claim(&request);
        serve(app, request)
    });
    let paths = ["/api/message", "/api/message/", "/api/message/{*name}"];
    paths.into_iter().fold(Router::new(), |router, path| router.route(path, servlet.clone()))
}

/// What a request says in ActiveMQ's terms, which a [`Call`] would refuse or pass over.
struct Asked {
    query: String,
    selector: Option<HeaderValue>,
    session: Option<String>,
}

impl Asked {
    fn take_from(request: &mut Request) -> Self {
        let bare = Uri::try_from(request.uri().path()).unwrap_or_default();
        let uri = std::mem::replace(request.uri_mut(), bare);
        Self {
            query: uri.query().unwrap_or_default().to_owned(),
            selector: request.headers().get("selector").cloned(),
            session: session(request.headers()),
        }
    }
}

/// A cookie that ActiveMQ or another application on this host set is not one of ours.
fn session(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let cookies = lines.flat_map(|line| line.split(';'));
    let mut ids = cookies.filter_map(|cookie| cookie.trim().strip_prefix(SESSION));
    ids.find(|id| uuid::Uuid::try_parse(id).is_ok()).map(String::from)
}

async fn serve(app: Arc<App>, mut request: Request) -> Result<Response> {
    if !app.activemq_api {
        let why = "ActiveMQ's REST API is switched off; set activemq-api = true";
        return Err(Kind::NotFound.because(why));
    }
    let method = request.method().clone();
    match method {
        Method::POST | Method::DELETE => {}
        Method::GET => guard::require_intent(request.headers())?,
        // HEAD too, which would remove a message and then not send it.
        _ => {
            let refusal = super::not_allowed(method, request.uri().clone()).await;
            return Ok(([(ALLOW, "GET,POST,DELETE")], refusal).into_response());
        }
    }
    let asked = Asked::take_from(&mut request);
    match door::admit(app, request, &[]).await {
        Ok(call) if method == Method::POST => send(call, asked).await,
        Ok(call) => receive(call, asked).await,
        Err(refusal) => Ok(refusal),
    }
}

async fn send(mut call: Box<Call>, asked: Asked) -> Result<Response> {
    let app = call.app.clone();
    let (body, _share) = call.body(activemq::bound(&call.head, &app.limits)).await?;
    let commit = compute(body.len(), move || {
        let Call { app, caller, head, target, .. } = &*call;
        let posted = Posted::read(&asked.query, head, body, &app.limits)?;
        if let Some(client) = posted.parameters.unsubscriber() {
            app.gateway.forget_poller(caller, client);
            return Ok(None);
        }
        app.gateway.prepare(caller, posted.into_submission(target, head, &app.limits)?).map(Some)
    });
    let Some(commit) = commit.await? else { return Ok(Response::default()) };
    let id = headers::of_id(app.gateway.commit(commit).await?.ids.first);
    let headers = [
        (CONTENT_TYPE, HeaderValue::from_static(content::TEXT)),
        (headers::MESSAGE_ID, id.clone()),
        (MESSAGE_ID, id),
    ];
    Ok((headers, "Message sent").into_response())
}

async fn receive(mut call: Box<Call>, asked: Asked) -> Result<Response> {
    call.ignore_body();
    call.exchange.cancel_on_hangup();
    let Call { app, caller, target, .. } = &*call;
    let parameters = Parameters::of_query(&asked.query, &app.limits)?;
    let (named, mut options) = (parameters.source(target)?, parameters.receive_options()?);
    if let Some(selector) = asked.selector {
        let why = "the header selector is not UTF-8; send it as UTF-8";
        let text = str::from_utf8(selector.as_bytes()).map_err(|_| Kind::BadOption.because(why))?;
        options.set(Opt::Selector, text, &app.limits)?;
    }
    let Some(topics) = app.gateway.unsubscribed(caller, &named, &options)? else {
        let delivery = app.gateway.receive(caller, named, &options).await?.pop();
        return deliver(call, delivery, parameters).await;
    };

    // With no clientId, a servlet tells consumers apart by their session.
    let known = parameters.client_id()?.or(asked.session.as_deref());
    let id = known.map_or_else(|| uuid::Uuid::now_v7().to_string(), String::from);
    let is_tentative = known.is_none();
    let poller = Poller { id: &id, is_tentative, is_last: parameters.is_true("oneShot") };
    let delivery = app.gateway.poll(caller, poller, &topics, options).await?;
    let cookie = format!("{SESSION}{id}; Path=/api; HttpOnly; SameSite=Strict");
    let cookie = is_tentative.then_some([(SET_COOKIE, cookie)]);
    Ok((cookie, deliver(call, delivery, parameters).await).into_response())
}

async fn deliver(
    call: Box<Call>,
    delivery: Option<Delivery>,
    parameters: Parameters,
) -> Result<Response> {
    let Some(Delivery { message, count, claim }) = delivery else {
        // A cache may keep a 204 to a GET, and then the queue would look empty for good.
        return Ok(
            (http::StatusCode::NO_CONTENT, respond::inert(HeaderMap::new(), ())).into_response()
        );
    };
    compute(message.footprint(), move || {
        let (headers, body) = activemq::write(&message, count, &parameters, &call.app.limits);
        call.exchange.hand_over(vec![claim], false);
        Ok(respond::inert(headers, body))
    })
    .await
}
