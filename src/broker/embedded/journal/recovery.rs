//! Opening a journal: checking all of it, and replaying its records.
//!
//! Only the last frame of a journal that was not closed can be torn by a crash. Anything else that
//! is wrong is damage, and going on past it could lose messages or bring some back.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::codec::Decoder;
use super::disk::{self, Disk, File};
use super::manifest::{self, Manifest};
use super::scanner::{Frame, Scanner};
use super::segment::{self, FIRST_FRAME, FRAME_HEADER_LEN};
use super::{StorageError, Store, Writer};
use crate::broker::embedded::record::{Location, Record};

/// Marks a directory that a restore or a repair is still filling.
pub const INCOMPLETE: &str = "incomplete";

/// A journal that is locked, and not yet changed.
pub struct Recovery {
    disk: Arc<dyn Disk>,
    lock: Box<dyn File>,
    manifest: Manifest,
    /// Segments that a crash left outside the manifest: being started, or being freed.
    strays: Vec<String>,
}

/// What reading a whole journal found.
#[derive(Default)]
pub struct Findings {
    /// Where the frames of each segment end.
    pub ends: BTreeMap<u32, u32>,
    /// The last whole frame, and the bytes after it, if the journal was not closed.
    last_frame: Option<Range<u32>>,
    pub torn: Option<Bytes>,
}

/// Whether a directory has any part of a journal.
pub fn is_in(disk: &dyn Disk) -> io::Result<bool> {
    Ok(disk.list()?.iter().any(|name| name == manifest::NAME || segment::number(name).is_some()))
}

/// Locks a journal of a version that this build reads. A newer one doesn't even get a lock file.
pub fn lock(disk: &dyn Disk) -> Result<Box<dyn File>, StorageError> {
    if let Err(newer @ StorageError::Newer(_)) = Manifest::read(disk) {
        return Err(newer);
    }
    disk.lock()?.ok_or(StorageError::InUse)
}

impl Recovery {
    /// An empty directory gets an empty journal.
    pub fn begin(disk: Arc<dyn Disk>) -> Result<Self, StorageError> {
        let lock = lock(&*disk)?;
        // The process may have died before it synced the names that are relied on here.
        disk.sync()?;
        let names = disk.list()?;
        if names.iter().any(|name| name == INCOMPLETE) {
            return Err(StorageError::Incomplete);
        }
        let numbers: Vec<_> = names.iter().filter_map(|name| segment::number(name)).collect();
        let manifest = match Manifest::read(&*disk)? {
            Some(manifest) => manifest,
            None if numbers.is_empty() => return Self::create(disk, lock),
            None => {
                return Err(StorageError::damaged(manifest::NAME, 0_u32, "the file is missing"));
            }
        };
        let mut strays = Vec::new();
        for number in
            numbers.into_iter().filter(|number| !(manifest.first..=manifest.last).contains(number))
        {
            let name = segment::name(number);
            if number > manifest.last && disk.open(&name)?.len()? > FIRST_FRAME.into() {
                return Err(StorageError::damaged(
                    &name,
                    FIRST_FRAME,
                    "it has frames, but the manifest is older",
                ));
            }
            strays.push(name);
        }
        Ok(Self { disk, lock, manifest, strays })
    }

    pub(super) fn create(disk: Arc<dyn Disk>, lock: Box<dyn File>) -> Result<Self, StorageError> {
        let manifest = Manifest::new()?;
        manifest.write(&*disk)?;
        Ok(Self { disk, lock, manifest, strays: Vec::new() })
    }

    pub fn secret(&self) -> [[u8; 16]; 2] {
        self.manifest.secret
    }

    /// Gives `apply` every record in order, and changes nothing.
    pub fn read(&self, mut apply: impl FnMut(Record, Location)) -> Result<Findings, StorageError> {
        let mut findings = Findings::default();
        for number in self.manifest.first..=self.manifest.last {
            let mut scanner = Scanner::open(&*self.disk, number)?;
            let is_last = number == self.manifest.last;
            let known_end = match is_last {
                true => self.manifest.closed_at,
                false => Some(Scanner::open(&*self.disk, number + 1)?.header.previous_end),
            };
            // Leases are kept for the start that follows a clean shutdown, and no later one.
            let keep_leases = is_last && known_end.is_some();
            while let Some(Frame { offset, payload }) = scanner.next_frame(known_end)? {
                let malformed =
                    |_| StorageError::damaged(&scanner.name, offset, "a record is malformed");
                let mut decoder = Decoder::new(&payload);
                while let Some((record, range)) = decoder.record().map_err(malformed)? {
                    if keep_leases || !matches!(record, Record::Lease { .. }) {
                        let offset = offset + (FRAME_HEADER_LEN + range.start) as u32;
                        apply(
                            record,
                            Location { segment: number, offset, len: range.len() as u32 },
                        );
                    }
                }
                findings.last_frame = known_end.is_none().then_some(offset..scanner.end);
            }
            if known_end.is_none() {
                findings.torn = scanner.torn_tail()?;
            }
            findings.ends.insert(number, scanner.end);
        }
        Ok(findings)
    }

    /// Gives `apply` every record in order, and goes on in a fresh segment.
    pub fn replay(
        self,
        segment_bytes: u64,
        apply: impl FnMut(Record, Location),
    ) -> Result<(Arc<Store>, Writer), StorageError> {
        let Findings { ends, last_frame, torn } = self.read(apply)?;
        let Self { disk, lock, manifest, strays } = self;
        let last = segment::name(manifest.last);
        if let Some(frame) = last_frame {
            write_again(&*disk, &last, frame)?;
        }
        strays.iter().try_for_each(|name| disk.remove(name))?;
        let previous_end = ends.get(&manifest.last).copied().unwrap_or(0);
        let store = Arc::new(Store::new(disk, lock, manifest, ends, segment_bytes)?);
        store.restore_reserve()?;
        if let Some(bytes) = torn {
            set_aside(&*store.disk, &format!("{last}.torn"), &bytes);
        }
        let number = manifest.last.saturating_add(1);
        let writer = store.with_room(|| Writer::start(store.clone(), number, previous_end))?;
        Ok((store, writer))
    }
}

/// The last frame may be only in the page cache: the process died before its sync, or that sync
/// failed, after which the system takes the pages for clean. Writing it again covers both.
fn write_again(disk: &dyn Disk, name: &str, frame: Range<u32>) -> io::Result<()> {
    let bytes = disk::read(&*disk.open(name)?, frame.start.into(), frame.len())?;
    let file = disk.open_to_overwrite(name)?;
    file.write_at(&bytes, frame.start.into())?;
    file.sync()
}

/// Nobody was told that these bytes are stored, so failing to keep them is no reason not to start.
fn set_aside(disk: &dyn Disk, name: &str, bytes: &[u8]) {
    let kept = disk
        .create(name, false)
        .and_then(|file| file.write_at(bytes, 0).and_then(|()| file.sync()));
    match kept {
        Ok(()) => tracing::warn!("a crash cut the last write short; its bytes are in {name}"),
        Err(error) => tracing::warn!("a crash cut the last write short; writing {name}: {error}"),
    }
}
