//! With default settings, each kind of overload meets back-pressure or a clear refusal. The
//! process stays under 512 MiB, and a well-behaved client is served throughout.

use std::net::SocketAddr;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, prlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::support::*;
use crate::{MIB, memory};

async fn assert_serves(gateway: &Gateway, size: usize) {
    let (queue, text) = (gateway.queue(), "x".repeat(size));
    queue.send(&text).await.ok();
    queue.poll().await.carries(text);
}

fn assert_within_memory(gateway: &Gateway) {
    let peak = memory(gateway, "VmHWM");
    println!("peak resident set: {peak} MiB");
    assert!(peak < 512, "{peak} MiB");
}

/// Reads the answer while it writes, as curl does, and returns its status.
async fn upload(address: SocketAddr, request: Arc<Vec<u8>>) -> u16 {
    let (mut reading, mut writing) = TcpStream::connect(address).await.unwrap().into_split();
    let write = async {
        let _ = writing.write_all(&request).await;
        std::future::pending().await
    };
    let mut status_line = [0; 12];
    tokio::select! {
        () = write => {}
        read = reading.read_exact(&mut status_line) => drop(read.unwrap()),
    }
    str::from_utf8(&status_line[9..]).unwrap().parse().unwrap()
}

/// Makes one request `count` times at once, serves a small client meanwhile, and returns the
/// statuses.
async fn storm(gateway: &Gateway, request: Request, body: Vec<u8>, count: usize) -> Vec<u16> {
    let request = Arc::new([request.body(&body).head(), body].concat());
    let mut uploads: JoinSet<_> =
        (0..count).map(|_| upload(gateway.address(), request.clone())).collect();
    let mut statuses = Vec::new();
    while let Some(status) = uploads.join_next().await {
        statuses.push(status.unwrap());
        if statuses.len() % 50 == 1 {
            assert_serves(gateway, 100).await;
        }
    }
    statuses
}

#[tokio::test]
async fn five_hundred_uploads_of_the_largest_size() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let statuses = storm(&gateway, queue.produce(), noise(16 * MIB), 500).await;
    let stored = statuses.iter().filter(|status| **status == 200).count();
    assert!(
        stored > 0 && statuses.iter().all(|status| [200, 429].contains(status)),
        "{statuses:?}"
    );
    queue.assert_shows(json!({ "ready": stored })).await;
    assert_within_memory(&gateway);
}

#[tokio::test]
async fn gzip_bombs() {
    let gateway = Gateway::embedded("").await;
    let gibibyte = gzip(&vec![0; 4 * MIB]).repeat(256);
    let request = gateway.queue().produce().header("content-encoding", "gzip");
    let statuses = storm(&gateway, request, gibibyte, 200).await;
    assert!(statuses.iter().all(|status| [413, 429].contains(status)), "{statuses:?}");
    assert_within_memory(&gateway);
}

#[tokio::test]
async fn batches_of_tiny_messages_that_grow_a_hundredfold_in_memory() {
    let gateway = Gateway::embedded("").await;
    let request = gateway.queue().produce().with("batch", "lines");
    let statuses = storm(&gateway, request, b"x\n".repeat(8000), 200).await;
    assert!(statuses.iter().all(|status| [200, 429].contains(status)), "{statuses:?}");
    assert_within_memory(&gateway);
}

#[tokio::test]
async fn clients_that_announce_much_and_trickle() {
    let gateway = Gateway::embedded("").await;
    let request = gateway.queue().produce().header("content-length", (16 * MIB).to_string());
    let mut tricklers = Vec::new();
    for _ in 0..500 {
        let mut connection = request.open_head().await;
        connection.write("x").await;
        tricklers.push(connection);
    }
    assert_serves(&gateway, MIB).await;
    assert_within_memory(&gateway);
}

#[tokio::test]
async fn a_body_that_holds_memory_and_only_trickles_is_cut_off() {
    let mut gateway = Gateway::embedded("").await;
    gateway.restart_impatient().await;
    let request = gateway.queue().produce().header("content-length", (16 * MIB).to_string());
    let (mut reading, mut writing) =
        TcpStream::connect(gateway.address()).await.unwrap().into_split();
    let _trickle = JoinSet::from_iter([async move {
        writing.write_all(&[request.head(), noise(20_000)].concat()).await.unwrap();
        while writing.write_all(b"x").await.is_ok() {
            pause(200).await;
        }
    }]);
    let mut answer = [0; 12];
    let read = tokio::time::timeout(PATIENCE, reading.read_exact(&mut answer));
    read.await.expect("it is cut off").unwrap();
    assert_eq!(&answer, b"HTTP/1.1 400");
}

#[tokio::test]
async fn receivers_that_never_read() {
    let gateway = Gateway::embedded("").await;
    let (queue, body) = (gateway.queue(), noise(16 * MIB));
    let mut stalled = Vec::new();
    for _ in 0..40 {
        queue.produce().body(&body).await.ok();
        stalled.push(queue.receive().with("max", 1).open().await);
    }
    queue.until_it_shows(json!({ "waiting": 0 })).await;
    assert_serves(&gateway, 100).await;
    drop(stalled);
    queue.until_it_shows(json!({ "ready": 40 })).await;
    assert_within_memory(&gateway);
}

#[tokio::test]
async fn event_streams_that_stall() {
    let gateway = Gateway::embedded("").await;
    let topic = gateway.topic();
    let mut stalled = Vec::new();
    for _ in 0..300 {
        let mut stream = topic.request(http::Method::GET, "events").open().await;
        stream.head().await;
        stalled.push(stream);
    }
    let lines = format!("{}\n", "x".repeat(10_000)).repeat(100);
    for _ in 0..700 {
        topic.send_lines(&lines).await.counts(100);
    }
    assert_serves(&gateway, 100).await;
    assert_within_memory(&gateway);
}

#[tokio::test]
async fn floods_of_non_persistent_messages() {
    for size in [1, 1100, 70_000] {
        let gateway = Gateway::embedded("").await;
        let (queue, lines) =
            (gateway.queue(), format!("{}\n", "x".repeat(size)).repeat((MIB / size).min(5000)));
        let flood = || queue.send_lines(&lines).with("persistent", false);
        for _ in 0..1000 {
            if flood().await.status != 200 {
                break;
            }
        }
        flood().await.problem("limit-reached").naming("non-persistent-memory");
        assert_serves(&gateway, 100).await;
        queue.purge().await.ok();
        flood().await.ok();
        assert_within_memory(&gateway);
    }
}

#[tokio::test]
async fn running_out_of_file_descriptors() {
    let gateway = Gateway::embedded("[storage]\nsegment-size = '64KiB'").await;
    let queue = gateway.queue();
    queue.send("opens the connection").await.ok();
    let few = Rlimit { current: Some(64), maximum: Some(64) };
    prlimit(Some(gateway.pid()), Resource::Nofile, few).unwrap();
    let mut crowd = Vec::new();
    for _ in 0..200 {
        crowd.push(TcpStream::connect(gateway.address()).await.unwrap());
    }
    eventually("it has run out", async || gateway.log().contains("cannot accept")).await;
    for _ in 0..100 {
        queue.send("past the end of a segment").await.ok();
    }
    drop(crowd);
    assert_eq!(queue.poll().verbatim().await.status, 200);
    assert_eq!(queue.drain().await.len(), 100);
}
