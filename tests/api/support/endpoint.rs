//! A small HTTP server for webhooks to call. The test answers each call itself.

use std::convert::Infallible;
use std::net::SocketAddr;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpSocket;
use tokio::sync::{mpsc, oneshot};

use super::{Answer, PATIENCE};

/// A port that is taken, but refuses connections.
pub struct ClosedEndpoint(TcpSocket);

impl ClosedEndpoint {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().expect("create a socket");
        socket.bind(([127, 0, 0, 1], 0).into()).expect("bind it");
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("its address")
    }

    pub fn open(self) -> Endpoint {
        let (address, listener) = (self.address(), self.0.listen(128).expect("listen"));
        let (sender, calls) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let sender = sender.clone();
                let service = service_fn(move |request| pass_on(request, sender.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Endpoint { address, calls }
    }
}

type Call = (Answer, Responder);

async fn pass_on(
    request: Request<Incoming>,
    calls: mpsc::UnboundedSender<Call>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.expect("a body").to_bytes();
    let request = format!("{} {}", head.method, head.uri);
    let (responder, response) = oneshot::channel();
    let call = Answer { request, status: 200, headers: head.headers, body };
    calls.send((call, Responder(responder))).ok();
    match response.await {
        Ok(response) => Ok(response),
        Err(_) => std::future::pending().await,
    }
}

pub struct Endpoint {
    pub address: SocketAddr,
    calls: mpsc::UnboundedReceiver<Call>,
}

impl Endpoint {
    pub fn start() -> Self {
        ClosedEndpoint::reserve().open()
    }

    /// The next call, as an [`Answer`] so that it can be checked like a receive.
    pub async fn next(&mut self) -> Call {
        let call = tokio::time::timeout(PATIENCE, self.calls.recv()).await;
        call.ok().flatten().expect("the webhook calls")
    }

    pub async fn answer(&mut self, status: u16) -> Answer {
        let (call, responder) = self.next().await;
        responder.status(status);
        call
    }

    pub fn assert_no_call(&self) {
        assert!(self.calls.is_empty(), "the webhook called again");
    }
}

/// If it is dropped, the call is never answered.
pub struct Responder(oneshot::Sender<Response<Full<Bytes>>>);

impl Responder {
    pub fn status(self, status: u16) {
        self.with(status, &[], "");
    }

    pub fn with(self, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        let response = Response::builder().status(status);
        let response = headers.iter().fold(response, |r, (name, value)| r.header(*name, *value));
        let body = Full::new(Bytes::copy_from_slice(body.as_ref()));
        self.0.send(response.body(body).expect("a response")).ok();
    }
}
