//! One connection: its deadlines, and knowing that a response was really sent.
//!
//! hyper drops a response's body before writing it, whether or not the write then works. So the
//! claims on a response's messages wait in the connection's `Link`. The `Chunk` with their bytes
//! reports when hyper has taken all of it, and the `Socket` settles them at the next flush. If the
//! chunk or the connection is dropped first, so are the claims, and the messages go back.

mod arriving;
mod link;
mod outgoing;
mod socket;
mod tls;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::{Request, Version};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

pub use arriving::Arriving;
pub use link::{Exchange, Handover};
pub use tls::Certificate;

use self::link::Link;
use self::outgoing::Outgoing;
use self::socket::Socket;
use super::guard::Guard;
use super::observer::Observer;

/// Room for the default limit on properties in a header, as HTTP/1 has.
const MAX_HTTP2_HEAD_BYTES: u32 = 256 << 10;
/// Each long poll takes a stream for as long as it waits.
const MAX_HTTP2_STREAMS: u32 = 1024;
/// For a TLS handshake, unless a request's head gets even less.
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// What all connections have in common.
pub struct Connector {
    protocols: Arc<Builder<TokioExecutor>>,
    certificate: Option<watch::Receiver<Certificate>>,
    patience: Duration,
    observer: Arc<Observer>,
    stopping: CancellationToken,
}

impl Connector {
    pub fn new(
        certificate: Option<watch::Receiver<Certificate>>,
        patience: Duration,
        observer: Arc<Observer>,
        stopping: CancellationToken,
    ) -> Self {
        let mut protocols = Builder::new(TokioExecutor::new());
        // The socket notices a client that hangs up. hyper would miss one that had pipelined, and
        // would spend a second read buffer on each long poll.
        protocols.http1().half_close(true);
        protocols
            .http2()
            .max_header_list_size(MAX_HTTP2_HEAD_BYTES)
            .max_concurrent_streams(MAX_HTTP2_STREAMS);
        Self { protocols: Arc::new(protocols), certificate, patience, observer, stopping }
    }

    /// Serves a connection until it closes, stalls, or has finished its requests after a stop.
    pub fn serve(&self, stream: TcpStream, guard: Arc<Guard>) -> impl Future<Output = ()> + use<> {
        let link = Arc::new(Link::new(self.patience));
        let socket = Socket::new(stream, link.clone());
        let certificate = self.certificate.as_ref().map(|latest| latest.borrow().clone());
        let service = service_fn({
            let (link, observer) = (link.clone(), self.observer.clone());
            move |mut request: Request<Incoming>| {
                let exchange = Exchange::begin(&link, request.version() == Version::HTTP_2);
                request.extensions_mut().insert(exchange.clone());
                let observation = observer.begin(request.headers());
                guard.answer(Arriving::wrap(request)).map(|Ok(mut response)| {
                    observation.end(&exchange, &mut response);
                    Ok::<_, Infallible>(response.map(|body| Outgoing::new(body, exchange)))
                })
            }
        });
        // A token of its own, so that polling it never contends with other connections.
        let stopping = self.stopping.child_token();
        let (protocols, patience) = (self.protocols.clone(), self.patience);
        async move {
            let transport = match certificate {
                None => Either::Left(socket),
                Some(certificate) => {
                    let shaking = certificate.shake_hands(socket);
                    let shaking = timeout(patience.min(HANDSHAKE_TIME), shaking);
                    // Boxed, so that its room is not kept for the whole life of every connection.
                    match Box::pin(stopping.run_until_cancelled(shaking)).await {
                        Some(Ok(Ok(secured))) => Either::Right(secured),
                        _ => return,
                    }
                }
            };
            let mut connection = pin!(protocols.serve_connection(TokioIo::new(transport), service));
            let mut stop = pin!(stopping.cancelled().fuse());
            // Requests never touch this timer. It looks at the link when it fires.
            let mut alarm = pin!(sleep(patience));
            loop {
                tokio::select! {
                    biased;
                    _ = &mut connection => return,
                    () = &mut stop => connection.as_mut().graceful_shutdown(),
                    () = &mut alarm => match link.next_check(Instant::now()) {
                        Some(time) => alarm.as_mut().reset(time),
                        None => break,
                    },
                }
            }
            // One last poll, in which HTTP/2 says goodbye.
            connection.as_mut().graceful_shutdown();
            connection.now_or_never();
        }
    }
}
