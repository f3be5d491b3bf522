//! Measures the gateway beside its peers and prints a Markdown table. Needs Linux.
//!
//! `servers` starts what is measured, `load` drives it, `rows` holds the workloads with their
//! targets, and `report` prints them. Progress goes to standard error.

mod chart;
mod load;
mod machine;
mod process;
mod report;
mod rounds;
mod rows;
mod servers;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::machine::Disk;
use crate::report::Report;
use crate::rows::Row;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures jmsgate beside its peers. Fails if a row breaks, but not if it misses a target.
#[derive(Parser)]
#[command(bin_name = "cargo bench --", after_help = format!("Rows: {}", Row::names()))]
struct Arguments {
    /// Run only the rows whose name contains one of these
    filters: Vec<String>,
    /// How long each measurement lasts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// How often each server is measured; the table shows the median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=25))]
    rounds: u32,
    /// The gateway binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_jmsgate"), hide_default_value = true)]
    jmsgate: PathBuf,
    /// Also draw the comparisons with peers, in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Run every row briefly, to check that it works; judge no speed
    #[arg(long, conflicts_with_all = ["seconds", "rounds"])]
    smoke: bool,
    /// Cargo passes this, as it does to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
    /// Be the do-nothing server, with this many threads
    #[arg(long, hide = true)]
    ceiling: Option<usize>,
}

/// What every row needs to know about this run.
#[derive(Clone)]
pub struct Bench {
    pub jmsgate: PathBuf,
    /// Holds every server's data, so that all write to one disk.
    pub scratch: PathBuf,
    pub disk: Disk,
    pub duration: Duration,
    pub rounds: u32,
    pub smoke: bool,
}

impl Bench {
    /// A row's size: `full`, or a sliver of it in a smoke run.
    pub fn scaled(&self, full: usize) -> usize {
        if self.smoke { full.isqrt() } else { full }
    }
}

fn main() -> ExitCode {
    let Err(error) = start(Arguments::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn start(arguments: Arguments) -> Result<()> {
    if let Some(threads) = arguments.ceiling {
        return servers::ceiling::serve(threads);
    }
    // Children inherit the limit, and the long polls need it at both ends.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;

    // One thread, as wrk is given: the load shares the cores with the server.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        // Dropping the run ends its servers and removes their data.
        tokio::select! {
            // Connections share this task, so Tokio's budget for a task would make them stumble.
            outcome = tokio::task::unconstrained(run(arguments)) => outcome,
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    })
}

async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { filters, seconds, rounds, jmsgate, chart, smoke, .. } = arguments;
    let rows = Row::matching(&filters)?;
    ensure!(jmsgate.is_file(), "--jmsgate: there is no program at {}", jmsgate.display());
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let bench = Bench {
        jmsgate: jmsgate.canonicalize()?,
        scratch: scratch.path().to_owned(),
        disk: Disk::measure(scratch.path(), smoke)?,
        duration: if smoke { Duration::from_millis(200) } else { Duration::from_secs(seconds) },
        rounds: if smoke { 1 } else { rounds },
        smoke,
    };

    let mut report = Report::default();
    for row in rows {
        eprintln!("{}", row.name);
        let outcome = (row.run)(&bench).await;
        if let Err(error) = &outcome {
            eprintln!("  failed: {error:#}");
        }
        report.add(row, outcome);
    }
    println!("{}\n{}", machine::describe(&bench)?, report.markdown(!smoke));
    if let Some(file) = chart {
        std::fs::write(file, chart::draw(&report.contests()))?;
    }
    let failed = report.failed();
    ensure!(failed.is_empty(), "these rows failed: {}", failed.join(", "));
    Ok(())
}
