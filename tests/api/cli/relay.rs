//! What may stand between a command and its gateway.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, copy_bidirectional, join};
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

/// An address that leads to the gateway through its restarts, each of which changes its port.
pub async fn steady(gateway: &Client) -> SocketAddr {
    cutting(gateway, u64::MAX).await
}

/// As [`steady`], but it ends each connection once that has brought `most` bytes from the gateway.
pub async fn cutting(gateway: &Client, most: u64) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen");
    let (address, gateway) = (listener.local_addr().expect("its address"), gateway.clone());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let Ok(mut far) = TcpStream::connect(gateway.address()).await else { continue };
            tokio::spawn(async move {
                let (answers, requests) = far.split();
                copy_bidirectional(&mut near, &mut join(answers.take(most), requests)).await
            });
        }
    });
    address
}

/// A proxy that denies the broker a feature, and that loses the answer to the call numbered `lost`
/// once the gateway has carried it out. They count from 0, which may ask for the capabilities.
pub fn faulty(gateway: &Client, lacking: Option<&'static str>, lost: usize) -> SocketAddr {
    let (mut endpoint, gateway) = (Endpoint::start(), gateway.clone());
    let address = endpoint.address;
    tokio::spawn(async move {
        for number in 0.. {
            let (call, responder) = endpoint.next().await;
            let (method, target) = call.request.split_once(' ').expect("a request line");
            let request = gateway.request(method.parse().expect("a method"), target);
            let passed = ["content-type", "idempotency-key"].into_iter();
            let request = passed.fold(request, |request, name| match call.headers.get(name) {
                Some(value) => request.header(name, value),
                None => request,
            });
            let answer = request.body(&call.body).await;
            let body = lacking.map_or(answer.text(), |name| answer.text().replace(name, "other"));
            match number == lost {
                true => responder.with(504, &[], "<h1>Gateway Time-out</h1>"),
                false => responder.with(answer.status, &[], body),
            }
        }
    });
    address
}
