//! The harness: a [`Gateway`] to start, requests to build and answers to check.

mod answer;
mod client;
mod connection;
mod destination;
mod endpoint;
mod events;
mod features;
mod gateway;
mod launch;
pub mod metrics;
mod request;

use std::io::Write;
use std::time::{Duration, Instant};

pub use answer::{Answer, bodies, column};
pub use client::Client;
pub use connection::Connection;
pub use destination::Destination;
pub use endpoint::{ClosedEndpoint, Endpoint};
pub use features::documented;
pub(crate) use features::needs;
pub use gateway::{Gateway, MEMBER, outside_broker};
pub use launch::Launch;
pub use request::Request;
pub use serde_json::{Value, json};

/// How long anything may take. It is only ever used up by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// Asks again until `holds` says yes.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    let mut millis = 2;
    while !holds().await {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        pause(millis).await;
        millis = (millis + 2).min(50);
    }
}

pub async fn pause(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// A lower bound on a wait, which no load can break. It allows for clocks that round.
#[track_caller]
pub fn assert_waited(since: Instant, millis: u128) {
    let waited = since.elapsed().as_millis();
    assert!(waited + 10 >= millis, "came after {waited} ms, but was not due for {millis} ms");
}

/// A name that no other test, or earlier run against the same broker, has used.
pub fn unique_name() -> String {
    format!("t{:016x}", fastrand::u64(..))
}

/// Bytes that neither compress nor pass as text.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("compress in memory")
}

#[track_caller]
pub fn time(text: &str) -> jiff::Timestamp {
    text.parse().expect("an RFC 3339 time")
}

/// Checks the members that `expected` names and ignores the rest. Null stands for absent.
#[track_caller]
pub fn assert_includes(actual: &Value, expected: Value) {
    assert!(includes(actual, &expected), "expected {expected}\n      in {actual}");
}

fn includes(actual: &Value, expected: &Value) -> bool {
    expected.as_object().expect("an object").iter().all(|(name, value)| &actual[name] == value)
}
