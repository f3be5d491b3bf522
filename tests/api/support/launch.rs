//! Running the binary in a directory of its own.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::Pid;
use tempfile::{NamedTempFile, TempDir};

use super::eventually;

/// A way to run `jmsgate serve`. Its working directory lives as long as it does.
pub struct Launch {
    home: TempDir,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    /// A program and its arguments, which becomes the binary in turn.
    wrapper: Vec<String>,
}

impl Launch {
    /// With no flags at all.
    pub fn bare() -> Self {
        let home = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).expect("create a directory");
        Self { home, arguments: Vec::new(), environment: Vec::new(), wrapper: Vec::new() }
    }

    /// On a free loopback port, with `config` as the TOML file.
    pub fn configured(config: &str) -> Self {
        Self::bare().args(["--listen", "127.0.0.1:0", "--data", "data"]).config(config)
    }

    pub fn args<'a>(mut self, arguments: impl IntoIterator<Item = &'a str>) -> Self {
        self.arguments.extend(arguments.into_iter().map(String::from));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    #[allow(dead_code, reason = "only the harsh suite needs it")]
    pub fn under<const N: usize>(self, wrapper: [&str; N]) -> Self {
        Self { wrapper: wrapper.map(String::from).into(), ..self }
    }

    pub fn config(self, toml: &str) -> Self {
        self.write_config(toml);
        self.args(["--config", "jmsgate.toml"])
    }

    pub fn write_config(&self, toml: &str) {
        self.write("jmsgate.toml", toml);
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).expect("write a file");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Expects the process to fail without ever listening, and returns what it said.
    pub async fn refusal(&self) -> String {
        let mut process = self.spawn();
        assert_eq!(process.started().await, None, "it should have refused to start");
        let status = process.exit().await;
        assert!(status.code().is_some_and(|code| code != 0), "ended with {status}");
        let log = process.log();
        assert!(!log.contains("panicked"), "{log}");
        log
    }

    /// Runs `check-config` in place of `serve`, and returns its complaint, if it has one.
    pub async fn check(&self) -> Result<(), String> {
        let mut process = self.spawn_command("check-config");
        if process.exit().await.success() { Ok(()) } else { Err(process.log()) }
    }

    pub(super) fn spawn(&self) -> Process {
        self.spawn_command("serve")
    }

    /// Runs another command in the same directory. Returns its output or, if it fails, its errors.
    pub async fn run<const N: usize>(&self, arguments: [&str; N]) -> Result<String, String> {
        let output = tokio::process::Command::from(self.command()).args(arguments).output();
        let output = output.await.expect("run jmsgate");
        let text = |bytes| String::from_utf8(bytes).expect("jmsgate writes UTF-8");
        assert!(output.status.code().is_some_and(|code| code != 101), "{}", text(output.stderr));
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    fn command(&self) -> Command {
        let mut words =
            self.wrapper.iter().map(|word| &**word).chain([env!("CARGO_BIN_EXE_jmsgate")]);
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("JMSGATE_") || name == "RUST_LOG" {
                command.env_remove(name);
            }
        }
        // CI runs the suite once more on several threads, as machines with more cores do.
        command.envs(std::env::var_os("JMSGATE_TEST_THREADS").map(|n| ("JMSGATE_THREADS", n)));
        command.envs(self.environment.iter().cloned());
        command.current_dir(self.home.path()).stdin(Stdio::null());
        command
    }

    fn spawn_command(&self, name: &str) -> Process {
        let log = NamedTempFile::new_in(self.home.path()).expect("create a log");
        let mut command = self.command();
        command.arg(name).args(&self.arguments).stdout(Stdio::null());
        command.stderr(File::try_clone(log.as_file()).expect("share the log"));
        Process { child: command.spawn().expect("start jmsgate"), log }
    }
}

/// A child that is killed and reaped when dropped. A failing test prints its log.
pub(super) struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Where it listens, or `None` if it exited first.
    pub async fn started(&mut self) -> Option<SocketAddr> {
        let settled = async || self.address().is_some() || self.status().is_some();
        eventually("jmsgate listens or exits", settled).await;
        self.address()
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("jmsgate exits", async || self.status().is_some()).await;
        self.child.wait().expect("reap jmsgate")
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn assert_running(&mut self) {
        assert_eq!(self.status(), None, "jmsgate has exited by itself");
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask after jmsgate")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap_or_default()
    }

    fn address(&self) -> Option<SocketAddr> {
        let log = self.log();
        let (_, rest) = log.split_once("listening on http")?.1.split_once("://")?;
        let (address, _) = rest.split_once(|c: char| !c.is_ascii_digit() && !".:".contains(c))?;
        address.parse().ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- jmsgate's log ---\n{}", self.log());
        }
    }
}
