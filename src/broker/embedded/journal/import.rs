//! Fills a new journal with records from a backup or from a damaged journal.

use std::io;
use std::sync::Arc;

use super::recovery::{self, INCOMPLETE};
use super::{Disk, Recovery, StorageError, WriteError, Writer};
use crate::broker::embedded::record::Record;

const FRAME_BYTES: usize = 4 << 20;
/// What a fresh file system and a refused start leave in a directory.
const HARMLESS: [&str; 2] = ["lost+found", "lock"];

/// Until it is finished, no gateway starts on the directory.
pub struct Import {
    disk: Arc<dyn Disk>,
    writer: Writer,
    records: Vec<Record>,
    size_bound: usize,
}

impl Import {
    pub fn begin(disk: Arc<dyn Disk>, segment_bytes: u64) -> Result<Self, StorageError> {
        let names = disk.list()?;
        let is_empty = names.iter().all(|name| HARMLESS.contains(&name.as_str()));
        // A directory that is somebody else's does not get a lock file.
        let lock =
            (is_empty || names.iter().any(|name| name == "lock")).then(|| recovery::lock(&*disk));
        let lock = lock.transpose()?.filter(|_| is_empty).ok_or(StorageError::NotEmpty)?;
        disk.create(INCOMPLETE, false)?;
        disk.sync()?;
        let (_, writer) = Recovery::create(disk.clone(), lock)?.replay(segment_bytes, |_, _| {})?;
        Ok(Self { disk, writer, records: Vec::new(), size_bound: 0 })
    }

    pub fn add(&mut self, record: Record) -> Result<(), StorageError> {
        // The new journal has a new secret, so no old receipt is good in it.
        if !matches!(record, Record::Lease { .. }) {
            self.size_bound += record.size_bound();
            self.records.push(record);
        }
        if self.size_bound >= FRAME_BYTES { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<(), StorageError> {
        let (records, size_bound) =
            (std::mem::take(&mut self.records), std::mem::take(&mut self.size_bound));
        match self.writer.append(&records, size_bound) {
            Ok(_) => Ok(()),
            Err(WriteError::Full) => Err(io::Error::from(io::ErrorKind::StorageFull).into()),
            Err(WriteError::Failed(error)) => Err(error.into()),
        }
    }

    pub fn finish(mut self) -> Result<(), StorageError> {
        self.write()?;
        self.writer.close()?;
        self.disk.remove(INCOMPLETE)?;
        Ok(self.disk.sync()?)
    }
}
