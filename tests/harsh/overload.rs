//! With default settings, each kind of overload meets back-pressure or a clear refusal. The
//! process lives within 512 MiB, and a well-behaved client is served throughout.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, prlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::support::*;
use crate::{MIB, memory};

/// Past the cap an allocation fails, and that ends the process. The kernel counts all memory that
/// may be written, so the allocator is told to make its address space writable only as it uses it.
fn under_the_cap(config: &str) -> Launch {
    let launch = Launch::configured(config).env("MIMALLOC_ARENA_EAGER_COMMIT", "0");
    launch.under(["prlimit", &format!("--data={}", 512 * MIB)])
}

async fn capped(config: &str) -> Gateway {
    Gateway::launch(under_the_cap(config)).await
}

/// Large buffers of unlike sizes leave holes, which the cap counts though the system has them back.
/// So a load that makes them runs twice: capped, with each such buffer unmapped when it is freed,
/// and with no cap and the allocator as it is shipped, for the resident set.
fn capped_and_as_shipped() -> [Launch; 2] {
    [under_the_cap("").env("MIMALLOC_ARENA_MAX_OBJECT_SIZE", "2MiB"), Launch::configured("")]
}

async fn assert_serves(gateway: &Gateway, size: usize) {
    let (queue, text) = (gateway.queue(), "x".repeat(size));
    queue.send(&text).await.ok();
    queue.poll().await.carries(text);
}

/// A container would count the program's code too, and must have room to spare.
async fn assert_came_through(gateway: &Gateway) {
    assert_came_through_within(gateway, 480).await;
}

async fn assert_came_through_within(gateway: &Gateway, mebibytes: usize) {
    assert_serves(gateway, 100).await;
    let peak = memory(gateway, "VmHWM");
    println!("peak resident set: {peak} MiB");
    assert!(peak < mebibytes, "{peak} MiB");
}

/// Returns how many were.
#[track_caller]
fn assert_some_stored(statuses: &[u16]) -> usize {
    let stored = statuses.iter().filter(|status| **status == 200).count();
    let understood = statuses.iter().all(|status| [200, 429].contains(status));
    assert!(stored > 0 && understood, "{statuses:?}");
    stored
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
    let gateway = capped("").await;
    let queue = gateway.queue();
    let statuses = storm(&gateway, queue.produce(), noise(16 * MIB), 500).await;
    queue.assert_shows(json!({ "ready": assert_some_stored(&statuses) })).await;
    assert_came_through(&gateway).await;
}

/// Keeps `clients` sending bodies that seldom fit the holes that others leave. The allocator is as
/// it is shipped: if it kept those holes, a budget of 256 MiB would take up to twice that.
async fn churn(gateway: &Gateway, request: Request, clients: usize) -> Vec<u16> {
    let (largest, mut random) = (noise(16 * MIB), fastrand::Rng::with_seed(1));
    let uploads = stream::iter(0..400).map(|_| {
        let body = &largest[..random.usize(2 * MIB..=16 * MIB)];
        let head = request.clone().header("content-length", body.len().to_string()).head();
        upload(gateway.address(), Arc::new([&head, body].concat()))
    });
    let statuses = uploads.buffer_unordered(clients).collect().await;
    assert_came_through_within(gateway, 440).await;
    statuses
}

#[tokio::test]
async fn uploads_of_unlike_sizes_that_keep_coming() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let statuses = churn(&gateway, queue.produce(), 40).await;
    queue.assert_shows(json!({ "ready": assert_some_stored(&statuses) })).await;
}

#[tokio::test]
async fn messages_of_unlike_sizes_that_pass_through_a_full_window() {
    let gateway = Gateway::embedded("").await;
    let topic = gateway.topic();
    let mut stalled = topic.request(http::Method::GET, "events").open().await;
    stalled.head().await;
    assert_eq!(churn(&gateway, topic.produce(), 2).await, [200; 400]);
}

#[tokio::test]
async fn gzip_bombs() {
    let gateway = capped("").await;
    let gibibyte = gzip(&vec![0; 4 * MIB]).repeat(256);
    let request = gateway.queue().produce().header("content-encoding", "gzip");
    let statuses = storm(&gateway, request, gibibyte, 200).await;
    assert!(statuses.iter().all(|status| [413, 429].contains(status)), "{statuses:?}");
    assert_came_through(&gateway).await;
}

#[tokio::test]
async fn gzip_bodies_that_inflate_to_the_largest_size() {
    let gateway = capped("").await;
    let request = gateway.queue().produce().header("content-encoding", "gzip");
    let statuses = storm(&gateway, request, gzip(&vec![0; 16 * MIB]), 100).await;
    assert_some_stored(&statuses);
    assert_came_through(&gateway).await;
}

#[tokio::test]
async fn uploads_of_the_largest_size_that_do_not_announce_it() {
    let gateway = capped("").await;
    let request = gateway.queue().produce().header("transfer-encoding", "chunked");
    let chunked =
        [format!("{:x}\r\n", 16 * MIB).as_bytes(), &noise(16 * MIB), b"\r\n0\r\n\r\n"].concat();
    assert_some_stored(&storm(&gateway, request, chunked, 200).await);
    assert_came_through(&gateway).await;
}

#[tokio::test]
async fn batches_of_the_largest_size() {
    for launch in capped_and_as_shipped() {
        let gateway = Gateway::launch(launch).await;
        let request = gateway.queue().produce().with("batch", "lines");
        let lines = format!("{}\n", "x".repeat(MIB - 1)).repeat(64);
        assert_some_stored(&storm(&gateway, request, lines.into(), 12).await);
        assert_came_through(&gateway).await;
    }
}

#[tokio::test]
async fn batches_of_tiny_messages_that_grow_a_hundredfold_in_memory() {
    let gateway = capped("").await;
    let request = gateway.queue().produce().with("batch", "lines");
    let statuses = storm(&gateway, request, b"x\n".repeat(8000), 200).await;
    assert_some_stored(&statuses);
    assert_came_through(&gateway).await;
}

#[tokio::test]
async fn clients_that_announce_much_and_trickle() {
    let gateway = capped("").await;
    let request = gateway.queue().produce().header("content-length", (16 * MIB).to_string());
    let mut tricklers = Vec::new();
    for _ in 0..500 {
        let mut connection = request.open_head().await;
        connection.write("x").await;
        tricklers.push(connection);
    }
    assert_serves(&gateway, MIB).await;
    assert_came_through(&gateway).await;
}

#[tokio::test]
async fn a_body_that_holds_memory_and_only_trickles_is_cut_off() {
    let mut gateway = capped("").await;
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
    let gateway = capped("").await;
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
    assert_came_through(&gateway).await;
}

#[tokio::test]
async fn event_streams_that_stall() {
    let gateway = capped("").await;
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
    assert_came_through(&gateway).await;
}

#[tokio::test]
async fn floods_of_non_persistent_messages() {
    for size in [1, 1100, 70_000] {
        let gateway = capped("").await;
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
        assert_came_through(&gateway).await;
    }
}

#[tokio::test]
async fn running_out_of_file_descriptors() {
    let gateway = capped("[storage]\nsegment-size = '64KiB'").await;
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
