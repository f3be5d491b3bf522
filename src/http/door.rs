//! Finds out who is calling, before a handler runs.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue};

use super::App;
use super::call::Call;
use crate::error::{Error, Kind};
use crate::gateway::access::{Caller, Right};
use crate::wire::options::Opt;

/// What a route asks of its callers. The door checks the credential, and the gateway checks the
/// grants as it resolves each address. The OpenAPI document states this, and a test holds every
/// route to what it states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// Its caller is a stranger, for whom the gateway does nothing that takes a grant.
    Nothing,
    /// Any valid credential.
    Credential,
    /// This right on the address in the path. With no such address, on all that the route touches.
    Grant(Right),
}

/// The caller, unless that takes [`admit`].
pub fn recognize(app: &App, needs: Needs, request: &Request) -> Option<Caller> {
    match needs {
        Needs::Nothing => Some(Caller::Stranger),
        _ => app.gateway.recognize(|| authorization(request.headers())),
    }
}

/// Verifies a credential or a ticket. A caller who has neither learns nothing else about its request.
pub async fn admit(
    app: Arc<App>,
    request: Request,
    accepted: &[Opt],
) -> Result<Box<Call>, Response> {
    let authorization = authorization(request.headers()).to_vec();
    // A browser would answer a Basic challenge with a dialog, over the page that made the request.
    let scripted = request.headers().get("sec-fetch-dest").is_some_and(|dest| dest != "document")
        || authorization.starts_with(b"Bearer");
    let call = Call::read(&app, request, accepted, Caller::Stranger);
    let admitted = async {
        let ticket = call.as_ref().ok().and_then(|call| {
            Some((call.head.options.ticket.clone()?, call.source().ok()?, &call.head.options))
        });
        let caller = match ticket {
            Some((ticket, named, options)) => app.gateway.redeem(&ticket, named, options).await?,
            None => app.gateway.authenticate(&authorization).await?,
        };
        caller.spend()?;
        let mut call = call?;
        call.caller = caller;
        Ok(call)
    };
    admitted.await.map_err(|error| refuse(error, scripted))
}

fn authorization(headers: &HeaderMap) -> &[u8] {
    headers.get(AUTHORIZATION).map_or(&[], HeaderValue::as_bytes)
}

fn refuse(error: Error, scripted: bool) -> Response {
    let offer_basic = error.kind == Kind::Unauthenticated && !scripted;
    let mut response = error.into_response();
    if offer_basic {
        let challenge = HeaderValue::from_static(r#"Basic realm="jmsgate", charset="UTF-8""#);
        response.headers_mut().append(WWW_AUTHENTICATE, challenge);
    }
    response
}
