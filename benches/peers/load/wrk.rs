//! Repeats one request with wrk, a tool that none of the servers was written for.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Tally;
use super::http::{PATIENCE, Request};
use crate::process::peer;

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
    let output = tokio::process::Command::from(wrk).kill_on_drop(true).output().await?;

    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    let [answers, micros, errors] = tally(&text).with_context(|| format!("wrk failed: {text}"))?;
    ensure!(errors == 0 && answers > 0, "{errors} errors in {answers} answers: {text}");
    Ok(Tally { count: answers, elapsed: Duration::from_micros(micros as u64) })
}

fn tally(output: &str) -> Option<[usize; 3]> {
    let numbers = output.lines().find_map(|line| line.strip_prefix("tally "))?.split(' ');
    numbers.map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}
