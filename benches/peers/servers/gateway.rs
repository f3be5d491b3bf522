//! jmsgate, with its default settings.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use super::once_answering;
use crate::load::http::{Connection, Request};
use crate::process::Process;

pub async fn start(binary: &Path, directory: &Path) -> Result<(Process, u16)> {
    start_with(binary, directory, ["--data", "data"]).await
}

pub async fn start_with(
    binary: &Path,
    directory: &Path,
    flag: [&str; 2],
) -> Result<(Process, u16)> {
    let mut process = spawn(binary, directory, flag)?;
    let port = process.announced_port().await?;
    once_answering(process, port, Request::get("/readyz", "*/*")).await
}

pub fn spawn(binary: &Path, directory: &Path, flag: [&str; 2]) -> Result<Process> {
    let arguments = ["serve", "--listen", "127.0.0.1:0"].into_iter().chain(flag);
    Process::spawn(Command::new(binary).args(arguments), directory)
}

/// A request to the queue that every row uses.
pub fn post(action: &str, options: &str, body: impl Into<Vec<u8>>) -> Request {
    let separator = if options.is_empty() { "" } else { "?" };
    Request::post(format!("/jms/{action}/queue/q{separator}{options}"), body)
}

pub fn send(body: &str, count: usize) -> Request {
    match count {
        1 => post("production", "", body),
        _ => post("production", "batch=lines", format!("{body}\n").repeat(count)),
    }
}

pub fn receive(options: &str) -> Request {
    post("consumption", options, "")
}

pub fn lease(count: usize) -> Request {
    match count {
        1 => receive("wait=0&lease=60s"),
        _ => receive(&format!("wait=0&lease=60s&max={count}")),
    }
}

/// Leases `count` messages with the request that [`lease`] made, then acknowledges them.
pub async fn lease_and_ack(
    connection: &mut Connection,
    lease: &Request,
    count: usize,
) -> Result<()> {
    let leased = connection.call(lease).await?;
    if count == 1 {
        let ack = Request::post(format!("/jms/ack/{}", leased.header("jms-receipt")?), "");
        return connection.call(&ack).await.map(drop);
    }
    let receipts = quoted_receipts(leased.body).context("a receipt is cut short")?;
    ensure!(receipts.len() == count, "leased {} messages of {count}", receipts.len());
    let body = [br#"{"receipts":["#, receipts.join(&b',').as_slice(), b"]}"].concat();
    let outcome = connection.call(&Request::post("/jms/ack", body)).await?.json()?;
    ensure!(outcome["failed"].as_array().is_some_and(Vec::is_empty), "acks failed: {outcome}");
    Ok(())
}

/// Skips the bodies as cheaply as a MessagePack reader skips queued's. They hold no quotes.
fn quoted_receipts(envelopes: &[u8]) -> Option<Vec<&[u8]>> {
    const KEY: &[u8] = br#""receipt":"#;
    memmem::find_iter(envelopes, KEY)
        .map(|key| {
            let value = &envelopes[key + KEY.len()..];
            value.get(..=memchr::memchr_iter(b'"', value).nth(1)?)
        })
        .collect()
}

/// Keeps the queue and its counters from being forgotten while it is empty.
pub async fn declare(connection: &mut Connection) -> Result<()> {
    connection.call(&Request::put("/jms/destinations/queue/q", "{}")).await.map(drop)
}

/// The sum of some of the queue's counters.
pub async fn statistic(connection: &mut Connection, names: &[&str]) -> Result<usize> {
    let request = Request::get("/jms/destinations/queue/q", "application/json");
    let queue = connection.call(&request).await?.json()?;
    let counter = |name| queue[name].as_u64().with_context(|| format!("no {name} in {queue}"));
    Ok(names.iter().copied().map(counter).sum::<Result<u64>>()? as usize)
}
