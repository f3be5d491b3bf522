//! An outside broker and its own Java client, from the scripts in `providers/`.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::Bench;
use crate::load::Tally;
use crate::load::http::PATIENCE;

/// The tests' JVMs leave out the optimising compiler, to start sooner. These must have it.
fn script(name: &str) -> Command {
    let mut script =
        Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("providers").join(name));
    script.env("JMSGATE_JAVA_OPTIONS", "").kill_on_drop(true);
    script
}

/// Dropping it kills the broker, then removes its data.
pub struct Provider(TempDir);

impl Provider {
    /// Also gives the URL for `--broker`.
    pub async fn start(bench: &Bench, name: &str) -> Result<(Self, String)> {
        let provider = Self(tempfile::tempdir_in(&bench.scratch)?);
        let output =
            script("broker.sh").args(["start", name]).arg(provider.directory()).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok((provider, String::from_utf8(output.stdout)?.trim().to_owned()))
    }

    pub fn directory(&self) -> &Path {
        self.0.path()
    }

    pub fn java_client(&self, connections: usize, body: &str) -> Result<JavaClient> {
        let mut child = script("client.sh")
            .arg(self.directory())
            .args(["load", "queue/java", &connections.to_string(), body])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (orders, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        Ok(JavaClient { _child: child, orders, tallies: BufReader::new(output).lines() })
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let _ = script("broker.sh").arg("kill").arg(self.directory()).as_std_mut().output();
    }
}

/// `Load.java`, which waits for orders.
pub struct JavaClient {
    _child: Child,
    orders: ChildStdin,
    tallies: Lines<BufReader<ChildStdout>>,
}

impl JavaClient {
    pub async fn send(&mut self, duration: Duration) -> Result<Tally> {
        self.order(format!("send {}\n", duration.as_millis()), duration + PATIENCE).await
    }

    pub async fn receive(&mut self, count: usize) -> Result<Tally> {
        self.order(format!("receive {count}\n"), 5 * PATIENCE).await
    }

    async fn order(&mut self, order: String, patience: Duration) -> Result<Tally> {
        self.orders.write_all(order.as_bytes()).await?;
        let line = timeout(patience, self.tallies.next_line()).await.context("Java is stuck")??;
        let line = line.context("the Java client has failed")?;
        let (count, micros) =
            line.split_once(' ').with_context(|| format!("Java said {line:?}"))?;
        Ok(Tally { count: count.parse()?, elapsed: Duration::from_micros(micros.parse()?) })
    }
}
