//! `jmsgate backup`

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use tempfile::NamedTempFile;

use super::Fatal;
use super::remote::Connection;
use crate::broker::embedded::maintenance;

#[derive(Args)]
#[command(after_help = "\
Examples:
  jmsgate backup monday.backup
  jmsgate restore --data restored monday.backup")]
pub struct Backup {
    /// Where to write it. A file that is there is replaced once the new one is whole
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

impl Backup {
    pub async fn run(self) -> Result<(), Fatal> {
        let cannot_write =
            |error: io::Error| format!("cannot write {}: {error}", self.file.display());
        let path = replaceable(&self.file).map_err(cannot_write)?;
        let directory = path.parent().unwrap_or(Path::new("/"));
        // Private to its owner, and removed again if anything fails.
        let mut draft = NamedTempFile::new_in(directory).map_err(cannot_write)?;
        let mut download = self.connection.client()?.backup().await?;
        while let Some(piece) = download.chunk().await? {
            draft.write_all(&piece).map_err(cannot_write)?;
        }
        draft.as_file().sync_all().and_then(|()| draft.rewind()).map_err(cannot_write)?;
        maintenance::check_backup(&mut draft)?;
        draft.persist(&path).map_err(|error| cannot_write(error.error))?;
        Ok(File::open(directory)
            .and_then(|directory| directory.sync_all())
            .map_err(cannot_write)?)
    }
}

/// The file that `path` leads to. A rename would put the backup in place of a link or a device.
fn replaceable(path: &Path) -> io::Result<PathBuf> {
    match path.metadata() {
        Ok(found) if found.is_file() => path.canonicalize(),
        Ok(_) => Err(io::Error::other("it is not a regular file; name one")),
        Err(_) => std::path::absolute(path),
    }
}
