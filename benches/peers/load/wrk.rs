//! Repeats one request with wrk, a tool that none of the servers was written for.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::timeout;

use super::Tally;
use super::http::{PATIENCE, Request};
use crate::process::peer;

/// A fast disk would fill in seconds, so a measurement ends early once it has taken this much.
const DISK_BUDGET: u64 = 12_000_000_000;

/// It defines no `request` or `response`, so no Lua runs during the measurement.
const SCRIPT: &str = r#"
wrk.body = io.open("body", "rb"):read("*a")
function done(summary)
  local e = summary.errors
  local errors = e.connect + e.read + e.write + e.status + e.timeout
  print(string.format("tally %d %d %d", summary.requests, summary.duration, errors))
end
"#;

/// Counts the answers. Up to one request a connection is still unanswered when wrk stops.
pub async fn repeat(
    port: u16,
    request: &Request,
    connections: usize,
    duration: Duration,
    directory: &Path,
) -> Result<Tally> {
    let Request { method, path, header: (name, value), body } = request;
    std::fs::write(directory.join("body"), body)?;
    std::fs::write(directory.join("load.lua"), format!("wrk.method = {method:?}{SCRIPT}"))?;
    let mut wrk = peer("wrk")?;
    wrk.current_dir(directory)
        .args(["--threads=1", "--script=load.lua"])
        .arg(format!("--connections={connections}"))
        .arg(format!("--duration={}s", duration.as_secs().max(1)))
        .arg(format!("--timeout={}s", PATIENCE.as_secs()))
        .arg(format!("--header={name}: {value}"))
        .arg(format!("http://127.0.0.1:{port}{path}"));
    let output = run_within_disk_budget(wrk, directory).await?;

    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    let [answers, micros, errors] = tally(&text).with_context(|| format!("wrk failed: {text}"))?;
    ensure!(errors == 0 && answers > 0, "{errors} errors in {answers} answers: {text}");
    Ok(Tally { count: answers, elapsed: Duration::from_micros(micros as u64) })
}

async fn run_within_disk_budget(mut wrk: Command, directory: &Path) -> Result<Output> {
    let free = || rustix::fs::statvfs(directory).map(|disk| disk.f_bavail * disk.f_frsize);
    let free_at_start = free()?;
    let floor = free_at_start - DISK_BUDGET.min(free_at_start / 2);
    wrk.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(wrk).kill_on_drop(true).spawn()?;
    while timeout(Duration::from_millis(100), child.wait()).await.is_err() {
        if free()? < floor {
            // Interrupted, wrk reports on the time that it had.
            let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
            kill_process(id.context("wrk has no process id")?, Signal::INT)?;
            break;
        }
    }
    Ok(child.wait_with_output().await?)
}

fn tally(output: &str) -> Option<[usize; 3]> {
    let numbers = output.lines().find_map(|line| line.strip_prefix("tally "))?.split(' ');
    numbers.map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}
