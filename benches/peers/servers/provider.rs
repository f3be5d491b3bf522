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
use crate::load::http::{Connection, PATIENCE, Request};
use crate::load::{self, MOST_STEPS, Tally};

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
        let mut start = script("broker.sh");
        if name == "servlet" {
            start.env("JMSGATE_JAVA_OPTIONS", "-Xmx4g");
        }
        let output = start.args(["start", name]).arg(provider.directory()).output().await?;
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

/// ActiveMQ's own REST API. With no session, it would open a JMS connection for each request.
pub struct Servlet {
    _provider: Provider,
    /// Each with the path that it posts to, which names its session.
    clients: Vec<(Connection, String)>,
}

impl Servlet {
    pub async fn start(bench: &Bench, connections: usize) -> Result<Self> {
        let (provider, url) = Provider::start(bench, "servlet").await?;
        let port = url.rsplit(':').next().unwrap_or_default().parse()?;
        let path = |session: &str| format!("/api/message/q{session}?type=queue");
        let mut clients = Vec::new();
        for _ in 0..connections {
            let mut connection = Connection::open(port).await?;
            let first = connection.call(&Request::post(path(""), "first")).await?;
            let id = first.header("set-cookie")?.split(['=', ';']).nth(1).context("no session")?;
            let path = path(&format!(";jsessionid={id}"));
            let second = connection.call(&Request::post(&path, "second")).await?;
            ensure!(second.header("set-cookie").is_err(), "the servlet began another session");
            clients.push((connection, path));
        }
        Ok(Self { _provider: provider, clients })
    }

    pub async fn send(&mut self, body: &str, duration: Duration) -> Result<Tally> {
        let senders = self.clients.iter_mut().map(async |(connection, path)| {
            let post = Request::post(path.as_str(), body);
            let step = async |one: &mut Connection, _| one.call(&post).await.map(drop);
            load::repeat(std::slice::from_mut(connection), MOST_STEPS, duration, step).await
        });
        let tallies = futures_util::future::try_join_all(senders).await?;
        let elapsed = tallies.iter().map(|tally| tally.elapsed).max().unwrap_or_default();
        Ok(Tally { count: tallies.iter().map(|tally| tally.count).sum(), elapsed })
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
