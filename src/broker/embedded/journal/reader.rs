//! Reads messages back from the journal.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::cache::Cache;
use super::disk;
use super::writer::Written;
use super::{StorageError, Store, message_codec, segment};
use crate::broker::embedded::record::Location;
use crate::message::{Message, Source};

/// A read that follows on from the last takes twice as much as that did, within these bounds.
const READ_AHEAD: std::ops::RangeInclusive<usize> = 4 << 10..=1 << 20;
const MAX_READ_IN_PLACE: usize = 64 << 10;
const PREFETCH: u32 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// All but the body.
    Head,
    Whole,
}

/// Why messages are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    Delivery,
    /// A selector has named one message.
    LookUp,
    /// Going through a backlog, which gives way to syncs.
    Scan,
}

/// A part of a stored message.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    at: Location,
    body_len: Option<usize>,
    whole_len: usize,
}

impl Wanted {
    pub fn new(location: Location, body_len: u32, part: Part) -> Self {
        let (len, body_len) = match part {
            Part::Whole => (location.len, Some(body_len as usize)),
            Part::Head => (location.len - body_len, None),
        };
        Self { at: Location { len, ..location }, body_len, whole_len: location.len as usize }
    }

    /// `holder` is a destination that holds the message.
    pub fn decode(&self, bytes: &Bytes, holder: &Source) -> Result<Message, StorageError> {
        message_codec::decode(bytes, self.body_len, holder).map_err(|_| {
            StorageError::damaged(
                &segment::name(self.at.segment),
                self.at.offset,
                "a message's checksum is wrong",
            )
        })
    }
}

pub struct Reader {
    store: Arc<Store>,
    cache: Mutex<Cache>,
}

impl Reader {
    pub fn new(store: Arc<Store>, cache_bytes: usize) -> Self {
        Self { store, cache: Mutex::new(Cache::new(cache_bytes)) }
    }

    pub fn remember(&self, written: &Written) {
        self.cache.lock().insert(written.at, written.bytes.clone(), written.footprint);
    }

    /// Does not block.
    pub fn cached(&self, Wanted { at, .. }: Wanted) -> Option<Bytes> {
        let (block, start) = self.cache.lock().block_with(at)?;
        Some(cut(&block, start, at))
    }

    /// Has the disk fetch scattered messages all at once, instead of one by one as they are read.
    pub fn prefetch(&self, all: impl Iterator<Item = Wanted>) {
        let mut before = None;
        let follows_on = |at: Location, before: Location| {
            let gap = at.offset.wrapping_sub(before.offset + before.len) as usize;
            at.segment == before.segment && gap <= *READ_AHEAD.start()
        };
        let scattered: Vec<_> = (all.map(|wanted| wanted.at))
            .filter(|at| before.replace(*at).is_some_and(|before| !follows_on(*at, before)))
            .filter(|at| self.cache.lock().block_with(*at).is_none())
            .collect();
        for in_segment in scattered.chunk_by(|a, b| a.segment == b.segment) {
            if let Ok(file) = self.store.disk.open(&segment::name(in_segment[0].segment)) {
                in_segment.iter().for_each(|at| file.prefetch(at.offset.into(), at.len.into()));
            }
        }
    }

    /// A short read that the system's page cache can serve. That is ten times quicker than a trip
    /// to another thread.
    pub fn read_without_waiting(&self, wanted: Wanted) -> Option<Bytes> {
        let Wanted { at, .. } = wanted;
        let block_len = Some(self.block_len(wanted)).filter(|len| *len <= MAX_READ_IN_PLACE)?;
        let file = self.store.disk.open(&segment::name(at.segment)).ok()?;
        let mut block = vec![0; block_len];
        file.read_without_waiting(&mut block, at.offset.into()).then(|| self.keep(at, block.into()))
    }

    pub fn read(&self, wanted: Wanted, errand: Errand) -> io::Result<Bytes> {
        if let Some(bytes) = self.cached(wanted) {
            return Ok(bytes);
        }
        let Wanted { at, .. } = wanted;
        let file = self.store.disk.open(&segment::name(at.segment))?;
        let block = match errand {
            Errand::Scan => {
                self.store.traffic.read(&*file, at.offset.into(), self.block_len(wanted))
            }
            _ => disk::read(&*file, at.offset.into(), self.block_len(wanted)),
        }?;
        // Direct writes leave nothing in the page cache, so it is filled for the next reader.
        let wanted_next = match errand {
            // A look-up by correlation id is seldom the only one.
            Errand::LookUp => Some(at.offset - at.offset % PREFETCH),
            Errand::Delivery if block.len() == *READ_AHEAD.end() => Some(at.offset + PREFETCH),
            _ => None,
        };
        if let Some(offset) = wanted_next {
            let len = self.durable_from(Location { offset, ..at }).min(PREFETCH);
            file.prefetch(offset.into(), len.into());
        }
        Ok(self.keep(at, block))
    }

    /// Bytes past the durable end are yet to be written, so they must not be cached.
    fn durable_from(&self, at: Location) -> u32 {
        self.store.end_of(at.segment).map_or(0, |end| end.saturating_sub(at.offset))
    }

    fn block_len(&self, Wanted { at, whole_len, .. }: Wanted) -> usize {
        let (least, most) = READ_AHEAD.into_inner();
        let len = match self.cache.lock().nearest(at) {
            Some((block, start)) if start < block.len() + least => {
                (2 * block.len()).clamp(least, most)
            }
            // A short body comes along with its head, since it is wanted next if the head matches.
            _ => whole_len.min(least),
        };
        len.min(self.durable_from(at) as usize).max(at.len as usize)
    }

    /// Caches a block that starts with the bytes at `at`, and returns those.
    fn keep(&self, at: Location, block: Bytes) -> Bytes {
        if block.len() <= *READ_AHEAD.end() {
            self.cache.lock().insert(at, block.clone(), block.len());
        }
        cut(&block, 0, at)
    }
}

/// A small part of a block is copied, so that a slow receiver does not keep all of it alive.
fn cut(block: &Bytes, start: usize, at: Location) -> Bytes {
    let part = start..start + at.len as usize;
    if 2 * part.len() > block.len() {
        block.slice(part)
    } else {
        Bytes::copy_from_slice(&block[part])
    }
}
