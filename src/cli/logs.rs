//! The log, which goes to standard error.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug, Default, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Args, Clone, Copy)]
pub struct Logs {
    /// How log lines are written [default: text]
    #[arg(long, env = "JMSGATE_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<Format>,
    /// debug adds a line for each request that fails, and trace for every one [default: info]
    #[arg(long, env = "JMSGATE_LOG_LEVEL", value_name = "LEVEL", ignore_case = true)]
    pub log_level: Option<Level>,
}

impl Logs {
    pub fn start(self) {
        let level = match self.log_level.unwrap_or_default() {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
            Level::Trace => LevelFilter::TRACE,
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            // Reporting a failed write would panic, and a closed log is no reason to stop.
            .log_internal_errors(false);
        let lines = match self.log_format.unwrap_or_default() {
            Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // The libraries' lines can quote frames and headers, with the secrets in them.
        let only_ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        tracing_subscriber::registry().with(lines).with(only_ours).init();
    }
}
