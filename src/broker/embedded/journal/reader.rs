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

/// A read takes the least of these, and twice as much each time that it follows on from the last.
const READ_AHEAD: std::ops::RangeInclusive<usize> = 8 << 10..=1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// All but the body.
    Head,
    Whole,
}

/// A part of a stored message.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    at: Location,
    body_len: Option<usize>,
}

impl Wanted {
    pub fn new(location: Location, body_len: u32, part: Part) -> Self {
        match part {
            Part::Whole => Self { at: location, body_len: Some(body_len as usize) },
            Part::Head => {
                Self { at: Location { len: location.len - body_len, ..location }, body_len: None }
            }
        }
    }

    pub fn segment(&self) -> u32 {
        self.at.segment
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

    /// Does not block. The bytes are a copy, so that a slow receiver keeps no block alive.
    pub fn cached(&self, wanted: Wanted) -> Option<Bytes> {
        let bytes = self.cache.lock().get(wanted.at)?;
        Some(Bytes::copy_from_slice(&bytes))
    }

    pub fn read(&self, wanted: Wanted) -> io::Result<Bytes> {
        if let Some(bytes) = self.cached(wanted) {
            return Ok(bytes);
        }
        let Wanted { at, .. } = wanted;
        let (len, least) = (at.len as usize, *READ_AHEAD.start());
        let ahead = match self.cache.lock().nearest(at) {
            Some((block, start)) if start < block.len() + least => 2 * block.len(),
            _ => 0,
        };
        // Bytes past the durable end are yet to be written, so they must not be cached.
        let durable = self.store.end_of(at.segment).map_or(0, |end| end.saturating_sub(at.offset));
        let block_len = ahead.clamp(least, *READ_AHEAD.end()).min(durable as usize).max(len);
        let file = self.store.disk.open(&segment::name(at.segment))?;
        let block = disk::read(&*file, at.offset.into(), block_len)?;
        if block_len <= *READ_AHEAD.end() {
            self.cache.lock().insert(at, block.clone(), block_len);
        }
        Ok(if block_len == len { block } else { Bytes::copy_from_slice(&block[..len]) })
    }
}
