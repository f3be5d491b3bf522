//! Webdis, an HTTP front for Redis, with a Redis that syncs before it answers.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::{free_port, once_answering};
use crate::load::http::{Connection, Request};
use crate::process::{Process, peer};

pub async fn start_redis(directory: &Path) -> Result<Process> {
    let mut redis = peer("redis-server")?;
    redis
        // A Unix socket is the faster way to it.
        .args(["--port", "0", "--unixsocket", "redis.sock"])
        .args(["--appendonly", "yes", "--appendfsync", "always"])
        // Snapshots and log rewrites would only slow it down.
        .args(["--save", "", "--auto-aof-rewrite-percentage", "0"]);
    let mut process = Process::spawn(&mut redis, directory)?;
    let socket = directory.join("redis.sock");
    process.wait_for(async |_| socket.exists().then_some(())).await?;
    Ok(process)
}

pub async fn start(directory: &Path, threads: usize) -> Result<(Process, u16)> {
    let port = free_port()?;
    let settings = json!({
        // Webdis wants an absolute path, and the real one may be too long for a socket's name.
        "redis_host": "/proc/self/cwd/redis.sock",
        "http_host": "127.0.0.1",
        "http_port": port,
        "threads": threads,
        // More connections to Redis would split the pipeline into more system calls.
        "pool_size": 1,
        "daemonize": false,
        "verbosity": 0,
        "logfile": "webdis.log",
    });
    std::fs::write(directory.join("webdis.json"), settings.to_string())?;
    let process = Process::spawn(peer("webdis")?.arg("webdis.json"), directory)?;
    once_answering(process, port, length()).await
}

/// `.raw` spares it writing the answer as JSON.
pub fn send(body: &str) -> Request {
    Request::put("/LPUSH/q.raw", body)
}

fn length() -> Request {
    Request::get("/LLEN/q", "application/json")
}

pub async fn stored(connection: &mut Connection) -> Result<usize> {
    let answer = connection.call(&length()).await?.json()?;
    Ok(answer["LLEN"].as_u64().with_context(|| format!("Webdis answered {answer}"))? as usize)
}
