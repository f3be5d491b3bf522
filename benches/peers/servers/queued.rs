//! queued: a durable queue with leases, on RocksDB. It speaks MessagePack.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{free_port, once_answering};
use crate::load::http::{Connection, Request};
use crate::process::{Process, peer};

pub async fn start(directory: &Path, threads: usize, delay_micros: u32) -> Result<(Process, u16)> {
    let port = free_port()?;
    std::fs::create_dir(directory.join("data"))?;
    let mut queued = peer("queued")?;
    queued
        .args(["--data-dir", "data", "--interface", "127.0.0.1", "--port", &port.to_string()])
        .args(["--batch-sync-delay-us", &delay_micros.to_string()])
        .env("TOKIO_WORKER_THREADS", threads.to_string());
    once_answering(Process::spawn(&mut queued, directory)?, port, Request::put("/queue/q", ""))
        .await
}

fn post(action: &str, body: &impl Serialize) -> Result<Request> {
    let path = format!("/queue/q/messages/{action}");
    Ok(Request::post(path, rmp_serde::to_vec_named(body)?).of_type("application/msgpack"))
}

pub fn send(body: &str, count: usize) -> Result<Request> {
    let message = json!({ "contents": body, "visibility_timeout_secs": 0 });
    post("push", &json!({ "messages": vec![message; count] }))
}

pub fn lease(count: usize) -> Result<Request> {
    post("poll", &json!({ "count": count, "visibility_timeout_secs": 60 }))
}

/// A poll's answer less the bodies, which is also what a delete takes.
#[derive(Deserialize, Serialize)]
struct Leases {
    messages: Vec<Lease>,
}

#[derive(Deserialize, Serialize)]
struct Lease {
    id: u64,
    poll_tag: u32,
}

/// Leases `count` messages with the request that [`lease`] made, then deletes them.
pub async fn lease_and_ack(
    connection: &mut Connection,
    lease: &Request,
    count: usize,
) -> Result<()> {
    let leases: Leases = rmp_serde::from_slice(connection.call(lease).await?.body)?;
    ensure!(leases.messages.len() == count, "leased {} messages of {count}", leases.messages.len());
    connection.call(&post("delete", &leases)?).await.map(drop)
}

pub async fn stored(connection: &mut Connection) -> Result<usize> {
    let metrics =
        connection.call(&Request::get("/queue/q/metrics", "application/json")).await?.json()?;
    Ok(metrics["message_counter"].as_u64().context("queued gave no message_counter")? as usize)
}
