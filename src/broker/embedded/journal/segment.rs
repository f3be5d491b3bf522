//! The layout of a segment file: a header block, then frames.

use bytes::{Buf, BufMut};

use super::FORMAT_VERSION;
use super::disk::BLOCK;
use super::fields::Malformed;

const MAGIC: &[u8; 8] = b"jmsgateJ";
const SUFFIX: &str = ".journal";
pub const FIRST_FRAME: u32 = BLOCK as u32;
pub const FRAME_HEADER_LEN: usize = 20;

pub fn name(number: u32) -> String {
    format!("{number:010}{SUFFIX}")
}

pub fn number(name: &str) -> Option<u32> {
    name.strip_suffix(SUFFIX)?.parse().ok().filter(|number| self::name(*number) == name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub number: u32,
    /// Random, and the start of each frame. Together with the frame's offset, it keeps stale
    /// bytes, and journal bytes inside a body, from passing as a frame.
    pub salt: u64,
    /// Frames follow each other with no padding. That is for a full disk, where a block for each
    /// acknowledgement would use up the reserve before any message's space came back.
    pub tight: bool,
    /// Where the frames of the segment before end.
    pub previous_end: u32,
}

impl Header {
    pub const LEN: usize = 33;

    pub fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_slice(MAGIC);
        out.put_u32_le(FORMAT_VERSION);
        out.put_u32_le(self.number);
        out.put_u64_le(self.salt);
        out.put_u8(self.tight.into());
        out.put_u32_le(self.previous_end);
        out.put_u32_le(crc32fast::hash(&out[start..]));
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut fields = bytes.get(MAGIC.len() + 4..).ok_or(Malformed)?;
        let header = Self {
            number: fields.try_get_u32_le()?,
            salt: fields.try_get_u64_le()?,
            tight: fields.try_get_u8()? != 0,
            previous_end: fields.try_get_u32_le()?,
        };
        let mut expected = Vec::new();
        header.encode(&mut expected);
        if expected == bytes { Ok(header) } else { Err(Malformed) }
    }

    /// What each frame's offset is a multiple of. With whole blocks, no write touches a sector
    /// that an earlier one has made durable.
    pub fn alignment(&self) -> usize {
        if self.tight { 1 } else { BLOCK }
    }

    /// Fills in the header at the start of `frame`, whose payload is the rest of it.
    pub fn seal_frame(&self, offset: u32, frame: &mut [u8]) {
        let (mut header, payload) = frame.split_at_mut(FRAME_HEADER_LEN);
        header.put_u64_le(self.salt);
        header.put_u32_le(offset);
        header.put_u32_le(payload.len() as u32);
        header.put_u32_le(self.checksum(payload));
    }

    /// The length and checksum of the payload, if `bytes` are the header of a frame at `offset`.
    pub fn frame_header(&self, offset: u64, mut bytes: &[u8]) -> Option<(usize, u32)> {
        let ours = bytes.try_get_u64_le().ok()? == self.salt
            && u64::from(bytes.try_get_u32_le().ok()?) == offset;
        let (len, checksum) = (bytes.try_get_u32_le().ok()?, bytes.try_get_u32_le().ok()?);
        (ours && len > 0).then_some((len as usize, checksum))
    }

    pub fn checksum(&self, payload: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.salt as u32);
        hasher.update(payload);
        hasher.finalize()
    }
}
