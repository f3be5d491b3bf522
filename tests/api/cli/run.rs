//! Running a command, and checking what it printed.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::support::*;

/// A user at a shell, with a working directory and an environment.
#[derive(Clone)]
pub struct Cli {
    home: Arc<TempDir>,
    environment: Vec<(&'static str, String)>,
}

impl Cli {
    pub fn at(address: SocketAddr) -> Self {
        let home = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).expect("create a directory");
        Self { home: home.into(), environment: vec![("JMSGATE_URL", format!("http://{address}"))] }
    }

    /// A gateway on the broker under test, a user of it, and a new queue.
    pub async fn start() -> (Gateway, Self, Destination) {
        Self::of(Gateway::start().await)
    }

    pub async fn embedded(config: &str) -> (Gateway, Self, Destination) {
        Self::of(Gateway::embedded(config).await)
    }

    fn of(gateway: Gateway) -> (Gateway, Self, Destination) {
        let (cli, queue) = (Self::at(gateway.address()), gateway.queue());
        (gateway, cli, queue)
    }

    pub fn env(&self, name: &'static str, value: &str) -> Self {
        let mut changed = self.clone();
        changed.environment.push((name, value.into()));
        changed
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).expect("write a file");
    }

    /// Waits until the file has a whole line.
    pub async fn written(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.path(name)).unwrap_or_default();
        eventually(&format!("{name} is written"), async || read().ends_with('\n')).await;
        read()
    }

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jmsgate"));
        command.args(arguments).current_dir(self.home.path()).kill_on_drop(true);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.envs(self.environment.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("start jmsgate");
        Running {
            input: child.stdin.take(),
            output: child.stdout.take().map(BufReader::new),
            child,
        }
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        self.spawn(arguments).end().await
    }

    pub async fn pipe(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
        let mut running = self.spawn(arguments);
        running.feed(input).await;
        running.end().await
    }
}

pub struct Running {
    child: Child,
    input: Option<ChildStdin>,
    output: Option<BufReader<ChildStdout>>,
}

impl Running {
    /// A command that has failed no longer reads, which its exit code will show.
    pub async fn feed(&mut self, bytes: impl AsRef<[u8]>) {
        let writing = self.input.as_mut().expect("an open input").write_all(bytes.as_ref());
        timeout(PATIENCE, writing).await.expect("it reads its input").ok();
    }

    pub async fn line(&mut self) -> String {
        let mut line = String::new();
        let reading = self.output.as_mut().expect("an open output").read_line(&mut line);
        timeout(PATIENCE, reading).await.expect("it prints a line").expect("text");
        line
    }

    pub fn close_output(&mut self) {
        self.output = None;
    }

    pub fn terminate(&self) {
        let id = self.child.id().and_then(|id| Pid::from_raw(id as i32));
        kill_process(id.expect("it is running"), Signal::TERM).expect("signal it");
    }

    /// Waits for it to exit, with its input still open and its output unread.
    pub async fn exited(mut self) -> Ran {
        timeout(PATIENCE, self.child.wait()).await.expect("it exits").expect("reap it");
        self.end().await
    }

    /// Closes its input, and reads the rest of its output.
    pub async fn end(self) -> Ran {
        let Self { child, input, output } = self;
        drop(input);
        let mut out = Vec::new();
        let reading = async {
            let Some(mut output) = output else { return Ok(0) };
            tokio::io::copy_buf(&mut output, &mut out).await
        };
        let both = async { tokio::try_join!(reading, child.wait_with_output()) };
        let (_, rest) = timeout(PATIENCE, both).await.expect("it ends").expect("its output");
        Ran { code: rest.status.code(), out, err: String::from_utf8(rest.stderr).expect("text") }
    }
}

pub struct Ran {
    code: Option<i32>,
    pub out: Vec<u8>,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "it said: {}", self.err);
        self
    }

    /// It succeeded, and its output is exactly this.
    #[track_caller]
    pub fn prints(self, expected: impl AsRef<[u8]>) -> Self {
        let (ran, expected) = (self.exits(0), expected.as_ref());
        let start = |bytes: &[u8]| bytes[..bytes.len().min(300)].escape_ascii().to_string();
        assert_eq!((start(&ran.out), ran.out.len()), (start(expected), expected.len()));
        assert!(ran.out == expected, "the output differs after its start");
        ran
    }

    /// It printed no data, and its message has these words.
    #[track_caller]
    pub fn fails(self, code: i32, words: &str) -> Self {
        let ran = self.exits(code).says(words);
        assert_eq!(ran.text(), "");
        ran
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.err.contains(words), "{words:?} is not in: {}", self.err);
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.out.clone()).expect("text")
    }

    /// It succeeded, and printed one value a line.
    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.exits(0).text().lines().map(|line| line.parse().expect("JSON")).collect()
    }
}
