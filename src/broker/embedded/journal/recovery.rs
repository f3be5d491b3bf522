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
use super::segment::{self, FIRST_FRAME, FRAME_HEADER_LEN, Header};
use super::{StorageError, Store, Writer};
use crate::broker::embedded::record::{Location, Record};

const READ_LEN: usize = 1 << 20;

/// A journal that is locked, and not yet changed.
pub struct Recovery {
    disk: Arc<dyn Disk>,
    lock: Box<dyn File>,
    manifest: Manifest,
    /// Segments that a crash left outside the manifest: being started, or being freed.
    strays: Vec<String>,
}

impl Recovery {
    pub fn begin(disk: Arc<dyn Disk>) -> Result<Self, StorageError> {
        // A newer format is refused before even the lock file is made.
        Manifest::read(&*disk)?;
        let lock = disk.lock()?.ok_or(StorageError::InUse)?;
        // The process may have died before it synced the names that are relied on here.
        disk.sync()?;
        let numbers: Vec<_> =
            disk.list()?.iter().filter_map(|name| segment::number(name)).collect();
        let manifest = match Manifest::read(&*disk)? {
            Some(manifest) => manifest,
            None if numbers.is_empty() => {
                Manifest::new().and_then(|new| new.write(&*disk).map(|()| new))?
            }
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

    pub fn secret(&self) -> [[u8; 16]; 2] {
        self.manifest.secret
    }

    /// Gives `apply` every record in order, and goes on in a fresh segment.
    pub fn replay(
        self,
        segment_bytes: u64,
        mut apply: impl FnMut(Record, Location),
    ) -> Result<(Arc<Store>, Writer), StorageError> {
        let Self { disk, lock, manifest, strays } = self;
        let (mut ends, mut torn) = (BTreeMap::new(), None);
        for number in manifest.first..=manifest.last {
            let mut scanner = Scanner::open(&*disk, number)?;
            let is_last = number == manifest.last;
            let known_end = match is_last {
                true => manifest.closed_at,
                false => Some(Scanner::open(&*disk, number + 1)?.header.previous_end),
            };
            // Leases are kept for the start that follows a clean shutdown, and no later one.
            let keep_leases = is_last && known_end.is_some();
            let end = scanner.replay(known_end, |record, location| {
                if keep_leases || !matches!(record, Record::Lease { .. }) {
                    apply(record, location);
                }
            })?;
            if known_end.is_none() {
                torn =
                    scanner.torn_tail(end)?.map(|bytes| (format!("{}.torn", scanner.name), bytes));
                scanner.secure_last_frame(&*disk, end)?;
            }
            ends.insert(number, end);
        }
        strays.iter().try_for_each(|name| disk.remove(name))?;
        let previous_end = ends.get(&manifest.last).copied().unwrap_or(0);
        let store = Arc::new(Store::new(disk, lock, manifest, ends, segment_bytes)?);
        store.restore_reserve()?;
        if let Some((name, bytes)) = torn {
            set_aside(&*store.disk, &name, &bytes);
        }
        let number = manifest.last.saturating_add(1);
        let writer = store.with_room(|| Writer::start(store.clone(), number, previous_end))?;
        Ok((store, writer))
    }
}

/// Nobody was told that these bytes are stored, so failing to keep them is no reason not to start.
fn set_aside(disk: &dyn Disk, name: &str, bytes: &[u8]) {
    match disk
        .create(name, false)
        .and_then(|file| file.write_at(bytes, 0).and_then(|()| file.sync()))
    {
        Ok(()) => tracing::warn!(
            "a crash cut the last write short; its {} bytes are in {name}",
            bytes.len()
        ),
        Err(error) => {
            tracing::warn!("a crash cut the last write short; can't keep it in {name}: {error}")
        }
    }
}

/// Reads one segment from front to back.
struct Scanner {
    name: String,
    file: Box<dyn File>,
    len: u64,
    header: Header,
    last_frame: Option<u32>,
    window: Bytes,
    window_offset: u64,
}

impl Scanner {
    fn open(disk: &dyn Disk, number: u32) -> Result<Self, StorageError> {
        let name = segment::name(number);
        let damaged = |what| StorageError::damaged(&name, 0_u32, what);
        let file = match disk.open(&name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(damaged("the file is missing"));
            }
            file => file?,
        };
        let len = file.len()?;
        if len < FIRST_FRAME.into() {
            return Err(damaged("the file is cut short"));
        }
        let header = Header::decode(&disk::read(&*file, 0, Header::LEN)?).ok();
        let header = header
            .filter(|header| header.number == number)
            .ok_or_else(|| damaged("its header is wrong"))?;
        Ok(Self {
            name,
            file,
            len,
            header,
            last_frame: None,
            window: Bytes::new(),
            window_offset: 0,
        })
    }

    /// Replays the frames up to `known_end`, or else up to the first bad one. Returns their end.
    fn replay(
        &mut self,
        known_end: Option<u32>,
        mut apply: impl FnMut(Record, Location),
    ) -> Result<u32, StorageError> {
        let mut offset = FIRST_FRAME;
        while known_end.is_none_or(|end| offset < end) {
            let Some((payload, next)) = self.frame(offset.into())? else {
                let cut = known_end.is_some_and(|end| self.len < end.into());
                let what =
                    if cut { "the file is cut short" } else { "a frame's checksum is wrong" };
                return known_end
                    .map_or(Ok(offset), |_| Err(StorageError::damaged(&self.name, offset, what)));
            };
            let locate = |range: Range<usize>| Location {
                segment: self.header.number,
                offset: offset + (FRAME_HEADER_LEN + range.start) as u32,
                len: range.len() as u32,
            };
            let malformed = |_| StorageError::damaged(&self.name, offset, "a record is malformed");
            let mut decoder = Decoder::new(&payload);
            while let Some((record, range)) = decoder.record().map_err(malformed)? {
                apply(record, locate(range));
            }
            self.last_frame = Some(offset);
            offset = next;
        }
        Ok(offset)
    }

    /// The payload of the frame at `offset` and the offset of the next, if the frame is whole.
    fn frame(&mut self, offset: u64) -> io::Result<Option<(Bytes, u32)>> {
        let header = self.bytes(offset, FRAME_HEADER_LEN)?;
        let Some((len, checksum)) =
            header.and_then(|bytes| self.header.frame_header(offset, &bytes))
        else {
            return Ok(None);
        };
        let padded = (FRAME_HEADER_LEN + len).next_multiple_of(self.header.alignment());
        let payload = self
            .bytes(offset, padded)?
            .map(|frame| frame.slice(FRAME_HEADER_LEN..FRAME_HEADER_LEN + len));
        let next = u32::try_from(offset + padded as u64).ok();
        Ok(payload.filter(|payload| self.header.checksum(payload) == checksum).zip(next))
    }

    /// The last frame may be only in the page cache: the process died before its sync, or that sync
    /// failed, after which the system takes the pages for clean. Writing it again covers both.
    fn secure_last_frame(&self, disk: &dyn Disk, end: u32) -> io::Result<()> {
        let Some(start) = self.last_frame else { return Ok(()) };
        let frame = disk::read(&*self.file, start.into(), (end - start) as usize)?;
        let file = disk.open_to_overwrite(&self.name)?;
        file.write_at(&frame, start.into())?;
        file.sync()
    }

    /// What a crash left after the last whole frame, if anything.
    fn torn_tail(&mut self, end: u32) -> Result<Option<Bytes>, StorageError> {
        let start = u64::from(end);
        let tail = disk::read(&*self.file, start, (self.len - start) as usize)?;
        let Some(last) = tail.iter().rposition(|byte| *byte != 0) else { return Ok(None) };
        for skip in (0..last).step_by(self.header.alignment()).skip(1) {
            // A frame is begun only when the one before is durable, so even its header is proof.
            if self.header.frame_header(start + skip as u64, &tail[skip..]).is_some() {
                return Err(StorageError::damaged(
                    &self.name,
                    end,
                    "a bad frame has another after it",
                ));
            }
        }
        Ok(Some(tail.slice(..=last)))
    }

    /// `None` if the file ends first.
    fn bytes(&mut self, offset: u64, len: usize) -> io::Result<Option<Bytes>> {
        let end = offset + len as u64;
        if end > self.len {
            return Ok(None);
        }
        if offset < self.window_offset || end > self.window_offset + self.window.len() as u64 {
            let read_len = len.max(READ_LEN).min((self.len - offset) as usize);
            (self.window, self.window_offset) =
                (disk::read(&*self.file, offset, read_len)?, offset);
        }
        let start = (offset - self.window_offset) as usize;
        Ok(Some(self.window.slice(start..start + len)))
    }
}
