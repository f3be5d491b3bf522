//! Reads the frames of one segment, from front to back.

use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::StorageError;
use super::disk::{self, Disk, File};
use super::segment::{self, FIRST_FRAME, FRAME_HEADER_LEN, Header};
use super::traffic::Traffic;

const READ_LEN: usize = 1 << 20;

/// A frame whose checksum is right.
pub struct Frame {
    pub offset: u32,
    pub payload: Bytes,
}

pub struct Scanner {
    pub name: String,
    pub header: Header,
    /// Where the frames that have been read end.
    pub end: u32,
    /// What its reads give way to.
    pub traffic: Option<Arc<Traffic>>,
    file: Box<dyn File>,
    len: u64,
    window: Bytes,
    window_offset: u64,
}

impl Scanner {
    pub fn open(disk: &dyn Disk, number: u32) -> Result<Self, StorageError> {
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
            header,
            end: FIRST_FRAME,
            traffic: None,
            file,
            len,
            window: Bytes::new(),
            window_offset: 0,
        })
    }

    /// The next frame before `known_end`. Where the end is not known, the first bad frame is it.
    pub fn next_frame(&mut self, known_end: Option<u32>) -> Result<Option<Frame>, StorageError> {
        if known_end.is_some_and(|end| self.end >= end) {
            return Ok(None);
        }
        // During a backup, the writer may cut off the zeros that follow the frames.
        self.len = known_end.map_or(self.len, |end| self.len.min(end.into()));
        match (self.frame_at(self.end.into())?, known_end) {
            (Some((payload, next)), _) => {
                Ok(Some(Frame { offset: std::mem::replace(&mut self.end, next), payload }))
            }
            (None, None) => Ok(None),
            (None, Some(end)) if self.len < end.into() => Err(self.damage("the file is cut short")),
            (None, Some(_)) => Err(self.damage("a frame's checksum is wrong")),
        }
    }

    fn damage(&self, what: &'static str) -> StorageError {
        StorageError::damaged(&self.name, self.end, what)
    }

    /// The payload of the frame at `offset` and the offset of the next, if the frame is whole.
    fn frame_at(&mut self, offset: u64) -> io::Result<Option<(Bytes, u32)>> {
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

    /// What a crash left after the last whole frame, if anything.
    pub fn torn_tail(&mut self) -> Result<Option<Bytes>, StorageError> {
        let start = u64::from(self.end);
        let tail = disk::read(&*self.file, start, (self.len - start) as usize)?;
        let Some(last) = tail.iter().rposition(|byte| *byte != 0) else { return Ok(None) };
        for skip in (0..last).step_by(self.header.alignment()).skip(1) {
            // A frame is begun only when the one before is durable, so even its header is proof.
            if self.header.frame_header(start + skip as u64, &tail[skip..]).is_some() {
                return Err(self.damage("a bad frame has another after it"));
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
            self.window = match &self.traffic {
                Some(traffic) => traffic.read(&*self.file, offset, read_len)?,
                None => disk::read(&*self.file, offset, read_len)?,
            };
            self.window_offset = offset;
        }
        let start = (offset - self.window_offset) as usize;
        Ok(Some(self.window.slice(start..start + len)))
    }
}
