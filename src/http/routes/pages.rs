//! The files that are built into the binary: the console, the API's viewer and the JavaScript
//! client. They hold no data, so they need no credential.

use std::sync::LazyLock;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};

use crate::http::openapi;
use crate::wire::content;

/// With no Trusted Types policy allowed, a browser refuses to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; \
                      trusted-types 'none'";

const FILES: &[(&str, &str)] = &[
    ("/", include_str!("../console/index.html")),
    ("/docs", include_str!("../viewer/index.html")),
    ("/docs/viewer.js", include_str!("../viewer/viewer.js")),
    ("/docs/viewer.css", include_str!("../viewer/viewer.css")),
    ("/jmsgate.js", include_str!("../../../clients/js/jmsgate.js")),
];

macro_rules! console_files {
    ($($name:literal,)*) => {
        &[$((concat!("/console/", $name), include_str!(concat!("../console/", $name)))),*]
    };
}

const CONSOLE: &[(&str, &str)] = console_files![
    "api.js",
    "curl.js",
    "dom.js",
    "format.js",
    "history.js",
    "icon.svg",
    "main.js",
    "parts/body.js",
    "parts/browser.js",
    "parts/charts.js",
    "parts/controls.js",
    "parts/destination-table.js",
    "parts/dialogs.js",
    "parts/inspector.js",
    "parts/message-list.js",
    "parts/notices.js",
    "parts/welcome.js",
    "poll.js",
    "routes.js",
    "styles/base.css",
    "styles/controls.css",
    "styles/figures.css",
    "styles/messages.css",
    "styles/notices.css",
    "views/destination.js",
    "views/destinations.js",
    "views/send.js",
    "views/sign-in.js",
    "views/watch.js",
];

pub fn router() -> Router {
    static OPENAPI: LazyLock<String> = LazyLock::new(openapi::document);
    let router = Router::new().route("/openapi.json", get(async || page(content::JSON, &OPENAPI)));
    FILES.iter().chain(CONSOLE).fold(router, |router, &(path, text)| {
        router.route(path, get(move || async move { page(content_type(path), text) }))
    })
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("js") => "text/javascript;charset=UTF-8",
        Some("css") => "text/css;charset=UTF-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html;charset=UTF-8",
    }
}

fn page(content_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // After an upgrade, a browser must not mix old modules with new ones.
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
