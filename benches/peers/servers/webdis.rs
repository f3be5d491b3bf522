//! Webdis, an HTTP front for Redis, with a Redis that syncs before it answers.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::{free_port, once_answering};
use crate::load::http::Request;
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

pub async fn start(directory: &Path, threads: usize, pool: usize) -> Result<(Process, u16)> {
    let port = free_port()?;
    let settings = json!({
        // Webdis wants an absolute path, and the real one may be too long for a socket's name.
        "redis_host": "/proc/self/cwd/redis.sock",
        "http_host": "127.0.0.1",
        "http_port": port,
        "threads": threads,
        "pool_size": pool,
        "daemonize": false,
        "verbosity": 0,
        "logfile": "webdis.log",
    });
    std::fs::write(directory.join("webdis.json"), settings.to_string())?;
    let process = Process::spawn(peer("webdis")?.arg("webdis.json"), directory)?;
    once_answering(process, port, Request::get("/PING", "*/*")).await
}

/// `.raw` spares it writing the answer as JSON.
pub fn send(body: &str) -> Request {
    Request::put("/LPUSH/q.raw", body)
}

/// Asks Redis itself: Webdis may hand a new connection the answer meant for one that wrk closed.
pub fn stored(directory: &Path) -> Result<usize> {
    let answer = peer("redis-cli")?
        .args(["-s", "redis.sock", "LLEN", "q"])
        .current_dir(directory)
        .output()?;
    str::from_utf8(&answer.stdout)?
        .trim()
        .parse()
        .with_context(|| format!("redis-cli gave {answer:?}"))
}
