//! `jmsgate verify`, `restore` and `repair`, which work on a data directory that is not in use.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::Fatal;
use crate::broker::embedded::maintenance::{self, Inventory};

#[derive(Args)]
pub struct Data {
    /// The data directory
    #[arg(long = "data", value_name = "DIR", env = "JMSGATE_DATA", default_value = "jmsgate-data")]
    path: PathBuf,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    data: Data,
    /// A file that `jmsgate backup` wrote
    file: PathBuf,
}

#[derive(Args)]
pub struct Repair {
    #[command(flatten)]
    data: Data,
    /// The new data directory
    #[arg(value_name = "NEW_DIR")]
    to: PathBuf,
}

fn report(path: &Path) -> Result<(), Fatal> {
    let name = path.display();
    let Inventory { destinations, messages, torn } =
        maintenance::verify(path).map_err(|error| format!("{name}: {error}"))?;
    let mut out = io::stdout();
    writeln!(out, "{name} is sound. Destinations: {destinations}. Messages: {messages}.")?;
    if torn {
        writeln!(out, "A crash cut its last write short. The next start sets that aside.")?;
    }
    Ok(())
}

pub fn verify(data: Data) -> Result<(), Fatal> {
    report(&data.path)
}

pub fn restore(Restore { data, file }: Restore) -> Result<(), Fatal> {
    let in_file = |error: &dyn std::fmt::Display| format!("{}: {error}", file.display());
    let mut backup = File::open(&file).map_err(|error| in_file(&error))?;
    // Checked first, so that a bad file leaves no half-filled directory.
    maintenance::check_backup(&backup).map_err(|error| in_file(&error))?;
    backup.rewind().map_err(|error| in_file(&error))?;
    maintenance::restore(backup, &data.path)
        .map_err(|error| format!("can't restore into {}: {error}", data.path.display()))?;
    report(&data.path)
}

pub fn repair(Repair { data, to }: Repair) -> Result<(), Fatal> {
    let losses = maintenance::repair(&data.path, &to).map_err(|error| {
        format!("can't repair {} into {}: {error}", data.path.display(), to.display())
    })?;
    let mut out = io::stdout();
    losses.iter().try_for_each(|loss| writeln!(out, "not recovered: {loss}"))?;
    if !losses.is_empty() {
        writeln!(
            out,
            "Messages sent in those parts may be missing, and ones acknowledged there are back."
        )?;
    }
    report(&to)
}
