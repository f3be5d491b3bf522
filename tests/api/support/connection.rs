//! A bare socket, for what a client library would hide or refuse to do.

use std::sync::Arc;

use http::{HeaderMap, HeaderName};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::{Answer, Client, KIB, PATIENCE};

pub struct Connection(BufReader<Either<TcpStream, TlsStream<TcpStream>>>);

impl Connection {
    /// The receive buffer is small, so what the test does not read stays with the gateway.
    pub async fn open(client: &Client) -> Self {
        let socket = TcpSocket::new_v4().expect("create a socket");
        socket.set_recv_buffer_size(16 * KIB as u32).expect("size its buffer");
        let stream = patiently("connect", socket.connect(client.address())).await;
        stream.set_nodelay(true).expect("turn off Nagle's algorithm");
        let Some(tls) = client.tls.clone() else {
            return Self(BufReader::new(Either::Left(stream)));
        };
        let shaking =
            TlsConnector::from(Arc::new(tls)).connect(client.address().ip().into(), stream);
        Self(BufReader::new(Either::Right(patiently("shake hands", shaking).await)))
    }

    /// Ends TLS as a polite client does, and leaves the socket open.
    pub async fn notify_close(&mut self) {
        let Either::Right(stream) = self.0.get_mut() else { panic!("this is not TLS") };
        stream.get_mut().1.send_close_notify();
        patiently("say goodbye", stream.flush()).await;
    }

    pub async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        patiently("write", self.0.write_all(bytes.as_ref())).await;
        patiently("flush", self.0.flush()).await;
    }

    pub async fn read(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        patiently("read", self.0.read_exact(&mut bytes)).await;
        bytes
    }

    /// An HTTP/1 response's head as it came, with its blank line.
    pub async fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let length = patiently("read a head", self.0.read_line(&mut head)).await;
            assert!(length > 0, "the connection closed after {head:?}");
        }
        head
    }

    /// An HTTP/1 response whose body, if it has one, is sized by `Content-Length`.
    pub async fn answer(&mut self) -> Answer {
        let head = self.head().await;
        let status = head[9..12].parse().expect("a status");
        let field = |(name, value): (&str, &str)| {
            (HeaderName::try_from(name).expect("a name"), value.parse().expect("a value"))
        };
        let headers: HeaderMap =
            head.lines().skip(1).filter_map(|line| line.split_once(": ")).map(field).collect();
        let length = headers.get("content-length").and_then(|n| n.to_str().ok()?.parse().ok());
        let body = self.read(length.unwrap_or(0)).await.into();
        Answer { request: "on a bare socket".into(), status, headers, body }
    }

    /// Waits for the gateway to hang up, and returns what it sent before that.
    pub async fn until_closed(mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        let closed = tokio::time::timeout(PATIENCE, self.0.read_to_end(&mut rest)).await;
        // A reset counts as hanging up.
        let _ = closed.expect("the gateway closes the connection");
        rest
    }

    /// Closes the sending half. The gateway sees what it sees when a client goes, while the test
    /// can still tell when it has noticed.
    pub async fn hang_up(mut self) -> Vec<u8> {
        patiently("shut down", self.0.shutdown()).await;
        self.until_closed().await
    }

    /// Starts HTTP/2 with windows that never fill, and posts to `target` with no body.
    pub async fn post_over_http2(&mut self, target: &str) {
        const HEADERS: u8 = 1;
        const SETTINGS: u8 = 4;
        const WINDOW_UPDATE: u8 = 8;
        const END_STREAM_AND_HEADERS: u8 = 5;
        let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
            let length = (payload.len() as u32).to_be_bytes();
            [&length[1..], &[kind, flags, 0, 0, 0, stream], payload].concat()
        };
        let gibibyte = (1u32 << 30).to_be_bytes();
        let initial_window = [&[0, 4], &gibibyte[..]].concat();
        // HPACK: indexed `:method POST` and `:scheme http`, literal `:authority` and `:path`.
        assert!(target.len() < 127, "a longer path needs more than a byte for its length");
        let fields = [b"\x83\x86\x01\x09localhost\x04", &[target.len() as u8][..], target.as_ref()];
        self.write("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await;
        self.write(frame(SETTINGS, 0, 0, &initial_window)).await;
        self.write(frame(WINDOW_UPDATE, 0, 0, &gibibyte)).await;
        self.write(frame(HEADERS, END_STREAM_AND_HEADERS, 1, &fields.concat())).await;
    }
}

async fn patiently<T>(what: &str, step: impl Future<Output = std::io::Result<T>>) -> T {
    match tokio::time::timeout(PATIENCE, step).await {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => panic!("could not {what}: {error}"),
        Err(_) => panic!("gave up trying to {what}"),
    }
}
