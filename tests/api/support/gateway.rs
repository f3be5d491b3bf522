//! A running gateway, and the ways to end it.

use std::ops::Deref;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use super::launch::Process;
use super::{Client, Launch};

/// The URL of a broker to run the scenarios on, in place of the embedded one.
pub fn outside_broker() -> Option<String> {
    std::env::var("JMSGATE_TEST_BROKER").ok()
}

/// Dereferences to a [`Client`], which follows it through restarts.
pub struct Gateway {
    client: Client,
    // Declared before `launch`, so that it ends before its directory is removed.
    process: Process,
    pub launch: Launch,
}

impl Gateway {
    /// On the broker under test, with default settings.
    pub async fn start() -> Self {
        Self::with_config("").await
    }

    /// On the broker under test.
    pub async fn with_config(toml: &str) -> Self {
        let Some(url) = outside_broker() else { return Self::embedded(toml).await };
        let launch = Launch::configured(&format!("allow-object-messages = true\n{toml}"));
        Self::launch(launch.args(["--broker", &url])).await
    }

    /// On the embedded broker, whichever is under test.
    pub async fn embedded(toml: &str) -> Self {
        Self::launch(Launch::configured(toml)).await
    }

    pub async fn launch(launch: Launch) -> Self {
        let mut process = launch.spawn();
        let address = process.started().await.expect("jmsgate starts");
        Self { client: Client::new(address), process, launch }
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    pub fn data(&self) -> PathBuf {
        self.launch.path("data")
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.assert_running();
        kill_process(self.pid(), signal).expect("signal jmsgate");
    }

    /// Sends SIGHUP with this as the configuration file, and returns what is logged in answer.
    pub async fn reload(&mut self, toml: &str) -> String {
        self.launch.write_config(toml);
        let before = self.log().len();
        self.signal(Signal::HUP);
        let answered = |news: &str| news.contains("reloaded") && news.ends_with('\n');
        super::eventually("it has reloaded", async || answered(&self.log()[before..])).await;
        self.log().split_off(before)
    }

    pub async fn exits_cleanly(&mut self) {
        assert_eq!(self.process.exit().await.code(), Some(0));
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.process.exit().await;
    }

    /// Starts it again on the same data, once it has ended.
    pub async fn resume(&mut self) {
        self.process = self.launch.spawn();
        self.client.move_to(self.process.started().await.expect("jmsgate starts again"));
    }

    pub async fn restart(&mut self) {
        self.signal(Signal::TERM);
        self.exits_cleanly().await;
        self.resume().await;
    }

    /// Restarts it with a short `request-timeout`. A test prepares its messages before this, since
    /// on a loaded machine an honest upload can stall for that long too.
    pub async fn restart_impatient(&mut self) {
        self.launch.write_config("[limits]\nrequest-timeout = '2s'");
        self.restart().await;
    }

    pub async fn crash_and_restart(&mut self) {
        self.kill().await;
        self.resume().await;
    }
}

impl Deref for Gateway {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// The configuration of a gateway that is one of several, on whichever port it gets.
pub const MEMBER: &str =
    "advertise = 'http://127.0.0.1:0'\ncluster-secret = 'known to all the gateways'\n";
