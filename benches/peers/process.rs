//! Child processes: finding, watching and ending them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

pub const INSTALL_HINT: &str = "run benches/install-peers.sh";
const LONGEST_START: Duration = Duration::from_secs(120);

/// A command for a peer or tool, which may lie outside `PATH`.
pub fn peer(name: &str) -> Result<Command> {
    let cargo_home = std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .chain(cargo_home.map(|home| home.join("bin")))
        .chain([PathBuf::from("/usr/sbin")])
        .map(|directory| directory.join(name))
        .find(|program| program.is_file())
        .map(Command::new)
        .with_context(|| format!("{name} is not installed; {INSTALL_HINT}"))
}

/// A running server. Dropping it ends and reaps it.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
    stop: Signal,
}

impl Process {
    /// Runs `command` in `directory`, with its output in a log there.
    pub fn spawn(command: &mut Command, directory: &Path) -> Result<Self> {
        let program = Path::new(command.get_program());
        let name = program.file_name().unwrap_or_default().display().to_string();
        let log = directory.join(format!("{name}.log"));
        let output = File::create(&log)?;
        // The caller's own settings must not reach a server that is measured on its defaults.
        for (variable, _) in std::env::vars_os() {
            if ["JMSGATE_", "QUEUED_"]
                .iter()
                .any(|ours| variable.to_string_lossy().starts_with(ours))
            {
                command.env_remove(variable);
            }
        }
        command
            .current_dir(directory)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let child = command.spawn().with_context(|| format!("starting {name}"))?;
        Ok(Self { name, child, log, stop: Signal::KILL })
    }

    /// For a server with children of its own, which killing it would orphan.
    pub fn ended_gently(mut self) -> Self {
        self.stop = Signal::TERM;
        self
    }

    /// Polls until `probe` finds what shows that the server is up.
    pub async fn wait_for<T>(&mut self, probe: impl AsyncFn(&Self) -> Option<T>) -> Result<T> {
        let deadline = Instant::now() + LONGEST_START;
        loop {
            if let Some(found) = probe(self).await {
                return Ok(found);
            }
            if let Some(status) = self.child.try_wait()? {
                bail!("{} ended ({status}): {}", self.name, self.log());
            }
            ensure!(Instant::now() < deadline, "{} never became ready: {}", self.name, self.log());
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// The port in the server's `listening on` line, once it has written one.
    pub async fn announced_port(&mut self) -> Result<u16> {
        self.wait_for(async |process| {
            let log = process.log();
            let (_, rest) = log.split_once("listening on http")?.1.split_once("://127.0.0.1:")?;
            rest.split_once(|character: char| !character.is_ascii_digit())?.0.parse().ok()
        })
        .await
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        Ok(proc_number(format!("/proc/{}/status", self.child.id()), "VmRSS")? * 1024.0)
    }

    /// How often each thread has gone to sleep, and so been woken.
    pub fn wake_ups(&self) -> Result<HashMap<PathBuf, f64>> {
        fs::read_dir(format!("/proc/{}/task", self.child.id()))?
            .map(|thread| {
                let status = thread?.path().join("status");
                let count = proc_number(&status, "voluntary_ctxt_switches")?;
                Ok((status, count))
            })
            .collect()
    }

    pub fn end(&mut self) {
        // Once reaped, its id may belong to another process.
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), self.stop);
            let _ = self.child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// A value in one of the `name: value` files of `/proc`.
pub fn proc_field(file: impl AsRef<Path>, name: &str) -> Result<String> {
    let file = file.as_ref();
    fs::read_to_string(file)
        .with_context(|| format!("reading {}", file.display()))?
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find_map(|(key, value)| (key.trim() == name).then(|| value.trim().to_owned()))
        .with_context(|| format!("{} has no {name}", file.display()))
}

pub fn proc_number(file: impl AsRef<Path>, name: &str) -> Result<f64> {
    Ok(proc_field(file, name)?.trim_end_matches(" kB").parse()?)
}
