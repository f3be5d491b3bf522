//! The journal: records in checksummed frames, in numbered segment files.
//!
//! `docs/storage.md` describes the format. Everything here blocks, and runs off the async threads.

mod backup;
mod cache;
mod codec;
mod disk;
mod fields;
mod import;
mod manifest;
mod message_codec;
mod reader;
mod recovery;
mod rescue;
mod salvage;
mod scanner;
mod segment;
#[cfg(test)]
mod simulated;
mod store;
#[cfg(test)]
mod tests;
mod traffic;
mod writer;

use std::io;

pub use backup::{Export, read_backup};
pub use disk::{Directory, Disk};
pub use import::Import;
pub use reader::{Errand, Part, Reader, Wanted};
pub use recovery::{Recovery, is_in, lock};
pub use salvage::{Loss, salvage};
#[cfg(test)]
pub use simulated::{Fault, SimulatedDisk};
pub use store::Store;
pub use writer::{WriteError, Writer};

/// The version of the format that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// Why a data directory can't be used.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("another process is using it; stop that one, or choose another directory")]
    InUse,
    #[error(
        "its format is version {0}, and this build reads up to version {FORMAT_VERSION}; \
         nothing was changed, so use the newer jmsgate that wrote it"
    )]
    Newer(u32),
    #[error("there is no jmsgate data there")]
    NoJournal,
    #[error("the directory is not empty; name a new one")]
    NotEmpty,
    #[error("a restore or a repair into it did not finish; empty it, and run that again")]
    Incomplete,
    #[error("the file is not a jmsgate backup")]
    NotABackup,
    #[error("{file} is damaged at offset {offset}: {what}")]
    Damaged { file: String, offset: u64, what: &'static str },
}

impl StorageError {
    fn damaged(file: &str, offset: impl Into<u64>, what: &'static str) -> Self {
        Self::Damaged { file: file.to_owned(), offset: offset.into(), what }
    }
}
