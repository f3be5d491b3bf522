//! Keeps web pages and rebound host names away from a gateway that asks for no credentials.

use std::convert::Infallible;
use std::net::IpAddr;
use std::time::Duration;

use axum::Router;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::{Either, ready};
use http::header::{ALLOW, HOST, ORIGIN, RETRY_AFTER, USER_AGENT};
use http::uri::Authority;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request};
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

use super::connection::Arriving;
use super::observer::REQUEST_ID;
use crate::error::{Kind, Result};
use crate::wire::headers;

static FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
/// Pages that a link on another site may lead to.
const LINKABLE: [&str; 3] = ["/", "/docs", "/openapi.json"];
const PREFLIGHT_LIFE: Duration = Duration::from_secs(600);

/// Who gets in.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Whether `Host` may be other than a loopback name.
    pub any_host: bool,
    /// Whether pages that are served from this machine may call.
    pub loopback_origins: bool,
    /// Other origins whose pages may call, each from [`normalize_origin`].
    pub origins: Vec<String>,
}

/// An origin as a browser would write it, or `*` for all.
pub fn normalize_origin(text: &str) -> Result<String, String> {
    let origin = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let usual_port = match origin.split_once("://") {
        None if origin == "*" => return Ok(origin),
        Some((scheme, host)) if host.parse::<Authority>().is_ok() && !host.contains(['@', '*']) => {
            if scheme == "https" {
                ":443"
            } else {
                ":80"
            }
        }
        _ => return Err(format!("{text:?} is not an origin; write it like https://shop.example")),
    };
    Ok(origin.strip_suffix(usual_port).unwrap_or(&origin).to_owned())
}

/// A router, behind the checks.
pub struct Guard {
    access: Access,
    router: Router,
    cors: CorsLayer,
}

impl Guard {
    pub fn new(access: Access, router: Router) -> Self {
        let of_messages =
            headers::OF_MESSAGES.iter().map(|(name, _)| HeaderName::from_static(name));
        let exposed: Vec<_> = of_messages
            .chain([headers::DUPLICATE, headers::KEY, REQUEST_ID.clone(), RETRY_AFTER, ALLOW])
            .collect();
        // This only ever sees origins that have passed the check.
        let cors = CorsLayer::new()
            .allow_origin(AllowOrigin::mirror_request())
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(exposed)
            .max_age(PREFLIGHT_LIFE);
        Self { access, router, cors }
    }

    pub fn answer(
        &self,
        request: Request<Arriving>,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let host = match request.uri().authority() {
            Some(authority) => Some(authority.as_str()),
            None => request.headers().get(HOST).map(text),
        };
        let known_host = self.access.check_host(host);
        let mut router = self.router.clone();
        let slow_way = match (self.access.check_origin(&request, host), known_host) {
            (Ok(false), Ok(())) => return Either::Left(router.call(request)),
            (Ok(true), known_host) => {
                let service = service_fn(move |request| match known_host.clone() {
                    Ok(()) => Either::Left(router.call(request)),
                    Err(refusal) => Either::Right(ready(Ok(refusal.into_response()))),
                });
                self.cors.layer(service).oneshot(request).boxed()
            }
            (_, Err(refusal)) | (Err(refusal), _) => ready(Ok(refusal.into_response())).boxed(),
        };
        Either::Right(slow_way)
    }
}

impl Access {
    /// Any page can have its own name resolve to this machine, but that name stays in `Host`.
    fn check_host(&self, host: Option<&str>) -> Result<()> {
        match host {
            Some(host) if !self.any_host && !is_loopback(host) => Err(Kind::HostNotAllowed
                .because(format!(
                    "the host {host:?} is not a loopback name; use localhost or 127.0.0.1, or \
                     start the gateway with --allow-anonymous"
                ))),
            _ => Ok(()),
        }
    }

    /// Says whether the answer needs CORS headers.
    fn check_origin<B>(&self, request: &Request<B>, host: Option<&str>) -> Result<bool> {
        let site = request.headers().get(&FETCH_SITE).map(text);
        let foreign = !matches!(site, None | Some("same-origin" | "none"));
        let Some(origin) = request.headers().get(ORIGIN).map(text) else {
            let follows_link = || {
                matches!(*request.method(), Method::GET | Method::HEAD)
                    && LINKABLE.contains(&request.uri().path())
            };
            if foreign && !follows_link() {
                return Err(Kind::OriginNotAllowed.because(
                    "another site made this request without naming its origin; call with fetch \
                     from an origin that --cors-origin lists",
                ));
            }
            return Ok(false);
        };
        let origin_host = origin.split_once("://").map(|(_, host)| host);
        let own = origin_host.zip(host).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        if own && !foreign
            || site == Some("same-origin")
            || self.loopback_origins && origin_host.is_some_and(is_loopback)
            || self
                .origins
                .iter()
                .any(|listed| listed == "*" || listed.eq_ignore_ascii_case(origin))
        {
            return Ok(true);
        }
        Err(Kind::OriginNotAllowed.because(format!(
            "pages from {origin:?} may not call this gateway; list that origin with --cors-origin"
        )))
    }
}

/// For a GET that removes a message, once it has passed the guard. Over plain HTTP a browser says
/// nothing of where a link or an image came from, and it prefetches what is typed. So it has to show
/// that it calls for the gateway's own page, or for an origin that the guard has let in.
pub fn require_intent(headers: &HeaderMap) -> Result<()> {
    let site = headers.get(&FETCH_SITE).map(text);
    // Every browser names an engine. PowerShell says "Mozilla" too, but names none.
    let names_engine = |agent: &HeaderValue| {
        let agent = String::from_utf8_lossy(agent.as_bytes());
        ["Gecko", "Trident"].into_iter().any(|engine| agent.contains(engine))
    };
    let is_browser = site.is_some() || headers.get(USER_AGENT).is_some_and(names_engine);
    let is_script = site == Some("same-origin") || headers.contains_key(ORIGIN);
    if is_browser && !is_script {
        return Err(Kind::OriginNotAllowed.because(
            "this GET would remove a message, and a link or another site may have caused it; use \
             DELETE instead",
        ));
    }
    Ok(())
}

/// A value that is not ASCII names nothing that is allowed.
fn text(value: &HeaderValue) -> &str {
    value.to_str().unwrap_or("?")
}

/// `authority` is a host, with or without a port.
fn is_loopback(authority: &str) -> bool {
    let without_digits = authority.trim_end_matches(|c: char| c.is_ascii_digit());
    let host = without_digits.strip_suffix(':').unwrap_or(authority);
    if matches!(host, "127.0.0.1" | "localhost") {
        return true;
    }
    let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let last_label = host.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    last_label.eq_ignore_ascii_case("localhost")
        || address.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_this_machine_are_loopback() {
        for host in ["localhost", "LocalHost.:80", "app.localhost:1", "127.9.0.1", "[::1]:8888"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example:80", "0.0.0.0", "xlocalhost"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    #[test]
    fn a_listed_origin_is_written_as_a_browser_would() {
        assert_eq!(normalize_origin("HTTPS://Shop.Example:443/").unwrap(), "https://shop.example");
        assert_eq!(normalize_origin("http://a:8080").unwrap(), "http://a:8080");
        for text in ["shop.example", "https://shop.example/cart", "https://*.example", "null"] {
            assert!(normalize_origin(text).is_err(), "{text}");
        }
    }
}
