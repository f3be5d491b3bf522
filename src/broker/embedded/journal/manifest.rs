//! The manifest says which segments make up the journal, so that a missing one is noticed.

use std::io;

use bytes::{Buf, BufMut};

use super::disk::{self, Disk};
use super::fields::Malformed;
use super::{FORMAT_VERSION, StorageError};

pub const NAME: &str = "manifest";
const DRAFT: &str = "manifest.new";
const MAGIC: &[u8; 8] = b"jmsgateM";
const LEN: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// Random, and made once: one half signs receipts, the other hashes names.
    pub secret: [[u8; 16]; 2],
    pub first: u32,
    /// Less than `first` in a journal that has no segment yet.
    pub last: u32,
    /// Where the last segment ends, if the journal was closed cleanly.
    pub closed_at: Option<u32>,
}

impl Manifest {
    pub fn new() -> io::Result<Self> {
        let mut secret = [[0; 16]; 2];
        getrandom::fill(secret.as_flattened_mut()).map_err(io::Error::other)?;
        Ok(Self { secret, first: 1, last: 0, closed_at: None })
    }

    pub fn read(disk: &dyn Disk) -> Result<Option<Self>, StorageError> {
        let file = match disk.open(NAME) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let bytes = disk::read(&*file, 0, file.len()?.min(1 << 16) as usize)?;
        // Every version starts with the magic number and its own number.
        match bytes.strip_prefix(MAGIC).and_then(|mut rest| rest.try_get_u32_le().ok()) {
            Some(version) if version > FORMAT_VERSION => Err(StorageError::Newer(version)),
            _ => Self::decode(&bytes)
                .map(Some)
                .map_err(|Malformed| StorageError::damaged(NAME, 0_u32, "its checksum is wrong")),
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut fields = bytes.get(MAGIC.len() + 4..).ok_or(Malformed)?;
        let mut secret = [[0; 16]; 2];
        fields.try_copy_to_slice(secret.as_flattened_mut())?;
        let (first, last, end) =
            (fields.try_get_u32_le()?, fields.try_get_u32_le()?, fields.try_get_u32_le()?);
        let manifest = Self { secret, first, last, closed_at: (end > 0).then_some(end) };
        if manifest.encode() == bytes { Ok(manifest) } else { Err(Malformed) }
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(LEN);
        bytes.put_slice(MAGIC);
        bytes.put_u32_le(FORMAT_VERSION);
        bytes.put_slice(self.secret.as_flattened());
        for number in [self.first, self.last, self.closed_at.unwrap_or(0)] {
            bytes.put_u32_le(number);
        }
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    /// Replaces the manifest in one step, durably.
    pub fn write(&self, disk: &dyn Disk) -> io::Result<()> {
        let draft = disk.create(DRAFT, false)?;
        draft.write_at(&self.encode(), 0)?;
        draft.sync()?;
        disk.rename(DRAFT, NAME)?;
        disk.sync()
    }
}
