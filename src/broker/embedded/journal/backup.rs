//! A backup: the payloads of a journal's frames in one stream, without its secret or its padding.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::{BufMut, Bytes};

use super::codec::Decoder;
use super::scanner::Scanner;
use super::{FORMAT_VERSION, StorageError, Store};
use crate::broker::embedded::record::Record;

const MAGIC: &[u8; 8] = b"jmsgateB";
const PIECE_BYTES: usize = 256 << 10;

/// Each checksum also covers the number of its block, so that none can go missing unnoticed.
fn checksum(number: u32, payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(number.wrapping_add(1));
    hasher.update(payload);
    hasher.finalize()
}

/// Copies what was durable when it was made. Its segments must be kept until it is done.
pub struct Export {
    store: Arc<Store>,
    /// The segments that are left, and their ends.
    ends: BTreeMap<u32, u32>,
    scanner: Option<Scanner>,
    blocks: u32,
    finished: bool,
}

impl Export {
    pub fn new(store: Arc<Store>, first_segment: u32) -> Self {
        let ends = store.lengths().split_off(&first_segment);
        Self { store, ends, scanner: None, blocks: 0, finished: false }
    }

    pub fn next_piece(&mut self) -> Result<Option<Bytes>, StorageError> {
        let mut piece = Vec::new();
        if self.blocks == 0 {
            piece.put_slice(MAGIC);
            piece.put_u32_le(FORMAT_VERSION);
        }
        while piece.len() < PIECE_BYTES && !self.finished {
            // An empty block ends the backup.
            let payload = self.next_payload()?.unwrap_or_default();
            self.finished = payload.is_empty();
            piece.put_u32_le(payload.len() as u32);
            piece.put_u32_le(checksum(self.blocks, &payload));
            piece.put_slice(&payload);
            self.blocks += 1;
        }
        Ok((!piece.is_empty()).then(|| piece.into()))
    }

    fn next_payload(&mut self) -> Result<Option<Bytes>, StorageError> {
        while let Some((&number, &end)) = self.ends.first_key_value() {
            let mut scanner =
                self.scanner.take().map_or_else(|| Scanner::open(&*self.store.disk, number), Ok)?;
            scanner.traffic = Some(self.store.traffic.clone());
            if let Some(frame) = scanner.next_frame(Some(end))? {
                self.scanner = Some(scanner);
                return Ok(Some(frame.payload));
            }
            self.ends.pop_first();
        }
        Ok(None)
    }
}

/// Gives `apply` each record of a backup, and fails unless it is whole.
pub fn read_backup(
    input: impl Read,
    mut apply: impl FnMut(Record) -> Result<(), StorageError>,
) -> Result<(), StorageError> {
    let mut input = Input { input, offset: 0 };
    if !matches!(input.bytes(MAGIC.len() as u32), Ok(magic) if magic == MAGIC[..]) {
        return Err(StorageError::NotABackup);
    }
    if let newer @ 1.. = input.number()?.saturating_sub(FORMAT_VERSION) {
        return Err(StorageError::Newer(FORMAT_VERSION + newer));
    }
    for block in 0..u32::MAX {
        let start = input.offset;
        let damaged = |what| StorageError::damaged("the backup", start, what);
        let (len, expected) = (input.number()?, input.number()?);
        let payload = input.bytes(len)?;
        if checksum(block, &payload) != expected {
            return Err(damaged("a checksum is wrong"));
        } else if payload.is_empty() {
            break;
        }
        let mut decoder = Decoder::new(&payload);
        while let Some((record, _)) =
            decoder.record().map_err(|_| damaged("a record is malformed"))?
        {
            apply(record)?;
        }
    }
    Ok(())
}

struct Input<R> {
    input: R,
    offset: u64,
}

impl<R: Read> Input<R> {
    /// Memory grows with what is there, not with what a damaged length claims.
    fn bytes(&mut self, len: u32) -> Result<Bytes, StorageError> {
        let mut bytes = Vec::new();
        self.offset += io::copy(&mut self.input.by_ref().take(len.into()), &mut bytes)?;
        if bytes.len() < len as usize {
            return Err(StorageError::damaged("the backup", self.offset, "the file is cut short"));
        }
        Ok(bytes.into())
    }

    fn number(&mut self) -> Result<u32, StorageError> {
        Ok(bytes::Buf::get_u32_le(&mut self.bytes(4)?))
    }
}
