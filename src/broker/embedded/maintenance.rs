//! Work on a data directory that no gateway is using: verify, repair and restore.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::Config;
use super::journal::{self, Directory, Disk, Import, Loss, Recovery, StorageError};
use super::state::{Now, State};
use crate::message::Timestamp;

/// What a sound data directory holds.
#[derive(Debug, PartialEq, Eq)]
pub struct Inventory {
    pub destinations: usize,
    pub messages: u64,
    /// Whether a crash has cut the last write short. The next start sets that aside.
    pub torn: bool,
}

fn existing(path: &Path) -> Result<Arc<dyn Disk>, StorageError> {
    if !path.is_dir() {
        return Err(StorageError::NoJournal);
    }
    let disk = Directory::open(path, true)?;
    if journal::is_in(&disk)? { Ok(Arc::new(disk)) } else { Err(StorageError::NoJournal) }
}

fn import(path: &Path) -> Result<Import, StorageError> {
    Import::begin(Arc::new(Directory::open(path, true)?), Config::default().segment_bytes)
}

/// Makes every check that a start makes, and changes nothing.
pub fn verify(path: &Path) -> Result<Inventory, StorageError> {
    let recovery = Recovery::begin(existing(path)?)?;
    let mut state = State::new(Config::default(), &recovery.secret()[1]);
    state.begin(Now { wall: Timestamp::now(), steady: 0 });
    let findings = recovery.read(|record, location| state.replay(record, location))?;
    let (destinations, messages) = state.census();
    Ok(Inventory { destinations, messages, torn: findings.torn.is_some() })
}

/// Copies all that is intact in `damaged` to `fresh`, and returns what was not.
pub fn repair(damaged: &Path, fresh: &Path) -> Result<Vec<Loss>, StorageError> {
    let damaged = existing(damaged)?;
    let _lock = journal::lock(&*damaged)?;
    let mut import = import(fresh)?;
    let losses = journal::salvage(&*damaged, &mut |record| import.add(record))?;
    import.finish().map(|()| losses)
}

/// Fails unless `backup` is a whole one.
pub fn check_backup(backup: impl Read) -> Result<(), StorageError> {
    journal::read_backup(io::BufReader::new(backup), |_| Ok(()))
}

/// Makes a data directory of a backup.
pub fn restore(backup: impl Read, fresh: &Path) -> Result<(), StorageError> {
    let mut import = import(fresh)?;
    journal::read_backup(io::BufReader::new(backup), |record| import.add(record))?;
    import.finish()
}
