//! Appends frames to the newest segment, one sync each.

use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::codec::Encoder;
use super::disk::{BLOCK, File, aligned_buffer};
use super::segment::{self, FIRST_FRAME, FRAME_HEADER_LEN, Header};
use super::store::{Store, is_out_of_space};
use crate::broker::embedded::record::{Location, Record};

/// A sync that has to record a longer file takes about twice as long as one that overwrites. So
/// zeros are written this far ahead of small frames, and only one sync in many grows the file.
const ZEROS_AHEAD: usize = 1 << 20;
/// For a larger frame, writing everything twice would cost more than it saves.
const MAX_FRAME_WITH_ZEROS: usize = 192 << 10;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The frame is not in the journal, and the reserve has been given up to make room for others.
    #[error("the disk is full")]
    Full,
    /// The frame may or may not be in the journal, which must not be written to again.
    #[error(transparent)]
    Failed(#[from] io::Error),
}

/// A durable frame.
pub struct Written {
    /// One for each record.
    pub locations: Vec<Location>,
    pub(super) at: Location,
    pub(super) bytes: Bytes,
    /// The memory that `bytes` keep alive.
    pub(super) footprint: usize,
}

pub struct Writer {
    store: Arc<Store>,
    file: Box<dyn File>,
    header: Header,
    end: u32,
    /// The length of the file, zeros included.
    len: u64,
    /// Whether a write has failed. What it left must be cut off before anything is answered.
    spoiled: bool,
}

impl Writer {
    /// Starts segment `number`, after one whose frames end at `previous_end`.
    pub(super) fn start(store: Arc<Store>, number: u32, previous_end: u32) -> io::Result<Self> {
        let salt = getrandom::u64().map_err(io::Error::other)?;
        let header = Header { number, salt, tight: store.is_full(), previous_end };
        let mut block = aligned_buffer(BLOCK);
        let start = block.len();
        header.encode(&mut block);
        block.resize(start + BLOCK, 0);
        let file = store.disk.create(&segment::name(number), !header.tight)?;
        file.write_at(&block[start..], 0)?;
        file.sync()?;
        store.disk.sync()?;
        store.update_manifest(|manifest| (manifest.last, manifest.closed_at) = (number, None))?;
        store.set_end(number, FIRST_FRAME);
        Ok(Self { store, file, header, end: FIRST_FRAME, len: FIRST_FRAME.into(), spoiled: false })
    }

    pub fn segment(&self) -> u32 {
        self.header.number
    }

    /// Makes `records` durable, all or none. They take no more than `size_bound` bytes.
    pub fn append(&mut self, records: &[Record], size_bound: usize) -> Result<Written, WriteError> {
        let written = self.roll_if_due().and_then(|()| self.write_frame(records, size_bound));
        let written = match written {
            Err(error) if is_out_of_space(&error) => {
                self.spoiled = true;
                self.store.spend_reserve()?;
                return Err(WriteError::Full);
            }
            written => written?,
        };
        if !records.is_empty() {
            // Never retried: after a failed sync, the system may have dropped the bytes and would
            // report the next one as a success.
            self.file.sync()?;
            self.store.traffic.count_frame();
            self.end += written.at.len;
            self.store.set_end(self.header.number, self.end);
        }
        Ok(written)
    }

    fn roll_if_due(&mut self) -> io::Result<()> {
        let long_enough = u64::from(self.end) >= self.store.segment_bytes;
        if !(long_enough || self.spoiled || self.header.tight != self.store.is_full()) {
            return Ok(());
        }
        if self.spoiled || self.len > self.end.into() {
            self.file.truncate(self.end.into())?;
            self.len = self.end.into();
        }
        let number = self
            .header
            .number
            .checked_add(1)
            .ok_or_else(|| io::Error::other("no segment numbers are left"))?;
        match Self::start(self.store.clone(), number, self.end) {
            Ok(next) => *self = next,
            // Connections have taken every descriptor. The segment can grow until one is free.
            Err(error) if is_out_of_descriptors(&error) && !self.spoiled => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn write_frame(&mut self, records: &[Record], size_bound: usize) -> io::Result<Written> {
        let at = Location { segment: self.header.number, offset: self.end, len: 0 };
        if records.is_empty() {
            return Ok(Written { locations: Vec::new(), at, bytes: Bytes::new(), footprint: 0 });
        }
        if u32::try_from(self.end as usize + size_bound + 2 * BLOCK).is_err() {
            return Err(io::Error::other("a segment would pass 4 GiB"));
        }
        let mut buffer = aligned_buffer(FRAME_HEADER_LEN + size_bound);
        let start = buffer.len();
        buffer.resize(start + FRAME_HEADER_LEN, 0);
        let mut encoder = Encoder::new(&mut buffer);
        let locate = |range: std::ops::Range<usize>| Location {
            offset: at.offset + (range.start - start) as u32,
            len: range.len() as u32,
            ..at
        };
        let locations = records.iter().map(|record| locate(encoder.record(record))).collect();
        self.header.seal_frame(self.end, &mut buffer[start..]);
        let len = (buffer.len() - start).next_multiple_of(self.header.alignment());
        buffer.resize(start + len, 0);
        self.file.write_at(&buffer[start..], self.end.into())?;
        let end = u64::from(self.end) + len as u64;
        if end > self.len {
            self.len = end;
            if len <= MAX_FRAME_WITH_ZEROS && !self.header.tight {
                self.write_zeros()?;
            }
        }
        Ok(Written {
            locations,
            at: Location { len: len as u32, ..at },
            footprint: buffer.capacity(),
            bytes: Bytes::from(buffer).slice(start..),
        })
    }

    fn write_zeros(&mut self) -> io::Result<()> {
        #[repr(align(4096))]
        struct Aligned([u8; ZEROS_AHEAD]);
        static ZEROS: Aligned = Aligned([0; ZEROS_AHEAD]);

        // A journal that is hardly used stays small.
        let room = self.store.segment_bytes.saturating_sub(self.len).min(4 * self.len);
        let len = (room as usize).next_multiple_of(BLOCK).min(ZEROS_AHEAD);
        self.file.write_at(&ZEROS.0[..len], self.len)?;
        self.len += len as u64;
        Ok(())
    }

    /// Marks the journal as closed cleanly: from now on, a bad last frame is damage too.
    pub fn close(self) -> io::Result<()> {
        self.file.truncate(self.end.into())?;
        self.store.with_room(|| {
            self.store.update_manifest(|manifest| manifest.closed_at = Some(self.end))
        })
    }
}

fn is_out_of_descriptors(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
