//! The command line. It reads the configuration and wires the rest together.

mod backup;
mod check;
mod cluster;
mod completions;
mod config;
mod data;
mod exit;
mod file;
mod logs;
mod reload;
mod remote;
mod secrets;
mod serve;
mod terminal;
mod values;
mod webhook;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

/// A failure that ends the program. Its text is all that the user needs.
type Fatal = Box<dyn Error + Send + Sync>;

/// The JMS messaging model over plain HTTP.
#[derive(Parser)]
#[command(name = "jmsgate", version, after_help = exit::HELP)]
enum Command {
    /// Run the gateway
    Serve(config::Flags),
    #[command(flatten)]
    Remote(Box<remote::Command>),
    /// Copy a running gateway's data to a file
    Backup(backup::Backup),
    /// Make a data directory of a backup
    Restore(data::Restore),
    /// Check a data directory
    Verify(data::Data),
    /// Copy all that is intact in a damaged data directory to a new one
    Repair(data::Repair),
    /// Check the configuration, and the keys and certificates that it names
    CheckConfig(config::Flags),
    /// Print a script that makes a shell complete these commands
    Completions(completions::Completions),
    /// Print the OpenAPI document
    Openapi,
}

pub fn run() -> ExitCode {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds anywhere")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let outcome = match Command::parse() {
        Command::Serve(flags) => config::Config::load(flags).and_then(serve::run),
        Command::Remote(command) => command.run(),
        Command::Backup(backup) => remote::block_on(backup.run()),
        Command::Restore(restore) => data::restore(restore),
        Command::Verify(data) => data::verify(data),
        Command::Repair(repair) => data::repair(repair),
        Command::CheckConfig(flags) => config::Config::load(flags).and_then(check::report),
        Command::Completions(command) => command.run(),
        Command::Openapi => {
            terminal::print(crate::http::openapi::document().as_bytes()).map_err(Fatal::from)
        }
    };
    outcome.map_or_else(|error| exit::report(&*error), |()| ExitCode::SUCCESS)
}
