//! The same sends over HTTP/1.1 and HTTP/2, with TLS and without.

use std::fmt;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{KIB, Row};
use crate::Bench;
use crate::load::filler;
use crate::process::peer;
use crate::report::Line;
use crate::rounds::interleave;
use crate::servers::gateway;

pub const ROW: Row = Row {
    name: "protocols",
    method: "h2load on one thread. HTTP/2 has its requests on 4 connections.",
    run: |bench| Box::pin(measure(bench)),
};

#[derive(Clone, Copy)]
struct Protocol {
    http2: bool,
    tls: bool,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.http2 { "HTTP/2" } else { "HTTP/1.1" })?;
        f.write_str(if self.tls { " with TLS" } else { "" })
    }
}

async fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let protocols = [(false, false), (false, true), (true, false), (true, true)]
        .map(|(http2, tls)| Protocol { http2, tls });
    let mut lines = Vec::new();
    for (kib, at_once) in [(1, 64), (1024, 4)] {
        let rate = async |protocol: &Protocol| rate(bench, *protocol, kib * KIB, at_once).await;
        let rates = interleave(bench, &protocols, rate).await?;
        lines.extend(protocols.iter().zip(&rates).skip(1).map(|(protocol, rate)| {
            Line::new(format!("send {kib} KiB, {at_once} at once, {protocol}"), *rate, "msg/s")
                .against((protocols[0].to_string(), rates[0]))
        }));
    }
    Ok(lines)
}

async fn rate(bench: &Bench, protocol: Protocol, bytes: usize, at_once: usize) -> Result<f64> {
    let directory = tempfile::tempdir_in(&bench.scratch)?;
    let home = directory.path();
    fs::write(home.join("body"), filler(bytes))?;
    fs::write(home.join("jmsgate.toml"), if protocol.tls { make_certificate(home)? } else { "" })?;
    let mut process = gateway::spawn(&bench.jmsgate, home, ["--config", "jmsgate.toml"])?;
    let port = process.announced_port().await?;

    let scheme = if protocol.tls { "https" } else { "http" };
    let connections = if protocol.http2 { 4 } else { at_once };
    let mut h2load = peer("h2load")?;
    h2load
        .current_dir(home)
        .args(["--data=body", "--header=content-type: text/plain"])
        .args((!protocol.http2).then_some("--h1"))
        .arg(format!("--clients={connections}"))
        .arg(format!("--max-concurrent-streams={}", at_once / connections))
        .arg(format!("--duration={}ms", bench.duration.as_millis()))
        .arg(format!("{scheme}://127.0.0.1:{port}/jms/production/queue/q"));
    let output = tokio::process::Command::from(h2load).kill_on_drop(true).output().await?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(text.contains(" 0 failed, 0 errored"), "h2load failed: {text}");
    let rate = text.split_once(" req/s").and_then(|(before, _)| before.rsplit(' ').next());
    Ok(rate.with_context(|| format!("h2load gave no rate: {text}"))?.parse()?)
}

/// Returns the configuration that uses it.
fn make_certificate(home: &Path) -> Result<&'static str> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    fs::write(home.join("cert.pem"), made.cert.pem())?;
    fs::write(home.join("key.pem"), made.signing_key.serialize_pem())?;
    Ok("[tls]\ncert-file = 'cert.pem'\nkey-file = 'key.pem'\n")
}
