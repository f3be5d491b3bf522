//! Reads messages back from the journal.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::cache::Cache;
use super::disk::{self, File};
use super::writer::Written;
use super::{StorageError, Store, message_codec, segment};
use crate::broker::embedded::record::Location;
use crate::message::{Message, Source};

/// A read that follows on from the last takes twice as much as that did, within these bounds.
const READ_AHEAD: std::ops::RangeInclusive<usize> = 4 << 10..=1 << 20;
const MAX_READ_IN_PLACE: usize = 64 << 10;
const LONG_RUN: u32 = 256 << 10;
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
    /// As `Delivery`, from a queue: no other subscription will want the same bytes.
    ReadOnce,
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

    /// The bytes of each. They are read as the iterator gets to them.
    pub fn read_all(
        &self,
        all: &[Wanted],
        errand: Errand,
    ) -> impl Iterator<Item = io::Result<Bytes>> {
        let runs = all.chunk_by(|before, next| {
            let gap = next.at.offset.wrapping_sub(before.at.offset + before.at.len) as usize;
            next.at.segment == before.at.segment && gap <= *READ_AHEAD.start()
        });
        self.prefetch(runs.clone().skip(1).map(|run| run[0].at));
        runs.flat_map(move |run| {
            let span = if errand == Errand::ReadOnce { self.read_span(run) } else { None };
            run.iter().map(move |wanted| match &span {
                Some(span) => {
                    let start = (wanted.at.offset - run[0].at.offset) as usize;
                    Ok(span.slice(start..start + wanted.at.len as usize))
                }
                None => self.read(*wanted, errand),
            })
        })
    }

    /// Has the disk fetch scattered messages all at once, instead of one by one as they are read.
    fn prefetch(&self, scattered: impl Iterator<Item = Location>) {
        let missing: Vec<_> = scattered.filter(|at| !self.is_cached(*at)).collect();
        for in_segment in missing.chunk_by(|a, b| a.segment == b.segment) {
            if let Ok(file) = self.store.disk.open(&segment::name(in_segment[0].segment)) {
                in_segment.iter().for_each(|at| file.prefetch(at.offset.into(), at.len.into()));
            }
        }
    }

    pub fn has_all(&self, all: &[Wanted]) -> bool {
        all.iter().all(|wanted| self.is_cached(wanted.at))
    }

    fn is_cached(&self, at: Location) -> bool {
        self.cache.lock().block_with(at).is_some()
    }

    /// A long and dense run in one read, past all caches, so that no message is copied.
    fn read_span(&self, run: &[Wanted]) -> Option<Bytes> {
        let (first, last) = (run.first()?.at, run.last()?.at);
        let (end, wanted) = (last.offset + last.len, run.iter().map(|one| one.at.len).sum::<u32>());
        let len = end - first.offset;
        if wanted < LONG_RUN || len - wanted > wanted / 4 || self.is_cached(last) {
            return None;
        }
        let file = self.store.disk.open_aligned(&segment::name(first.segment)).ok()?;
        disk::read_aligned(&*file, first.offset.into(), len as usize).ok()
    }

    /// Direct writes leave nothing in the page cache, so this fills it for the next reader.
    fn fetch_ahead(&self, file: &dyn File, from: Location) {
        file.prefetch(from.offset.into(), self.durable_from(from).min(PREFETCH).into());
    }

    /// A short read that the system's page cache can serve. That is ten times quicker than a trip
    /// to another thread.
    pub fn read_without_waiting(&self, wanted: Wanted) -> Option<Bytes> {
        let Wanted { at, .. } = wanted;
        let block_len = Some(self.block_len(wanted)).filter(|len| *len <= MAX_READ_IN_PLACE)?;
        let file = self.store.kept_open(at.segment).ok()?;
        let mut block = vec![0; block_len];
        file.read_without_waiting(&mut block, at.offset.into()).then(|| self.keep(at, block.into()))
    }

    fn read(&self, wanted: Wanted, errand: Errand) -> io::Result<Bytes> {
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
        if errand == Errand::LookUp {
            // A look-up by correlation id is seldom the only one.
            self.fetch_ahead(&*file, Location { offset: at.offset - at.offset % PREFETCH, ..at });
        } else if errand != Errand::Scan && block.len() == *READ_AHEAD.end() {
            self.fetch_ahead(&*file, Location { offset: at.offset + block.len() as u32, ..at });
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
