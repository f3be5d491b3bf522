//! The fields that records are made of. Numbers are little-endian, or LEB128 where called varints.

use bytes::{Buf, BufMut};

use crate::message::Timestamp;

/// The bytes are not what this format version writes.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

impl From<bytes::TryGetError> for Malformed {
    fn from(_: bytes::TryGetError) -> Self {
        Self
    }
}

pub trait PutFields: BufMut {
    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.put_u8(value as u8);
    }

    /// Zero for none, else one more than the number.
    fn put_optional(&mut self, value: Option<u64>) {
        self.put_varint(value.map_or(0, |value| value.saturating_add(1)));
    }

    fn put_time(&mut self, time: Option<Timestamp>) {
        self.put_optional(time.map(|time| time.0));
    }

    /// Its length as an optional number, then its bytes.
    fn put_text(&mut self, text: Option<&str>) {
        self.put_optional(text.map(|text| text.len() as u64));
        self.put_slice(text.unwrap_or_default().as_bytes());
    }
}

impl PutFields for Vec<u8> {}

pub trait GetFields<'a> {
    fn take_bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed>;
    fn varint<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed>;

    fn optional(&mut self) -> Result<Option<u64>, Malformed> {
        Ok(self.varint::<u64>()?.checked_sub(1))
    }

    fn time(&mut self) -> Result<Option<Timestamp>, Malformed> {
        Ok(self.optional()?.map(Timestamp))
    }

    fn optional_text(&mut self) -> Result<Option<&'a str>, Malformed> {
        let Some(len) = self.optional()? else { return Ok(None) };
        let bytes = self.take_bytes(usize::try_from(len).map_err(|_| Malformed)?)?;
        str::from_utf8(bytes).map(Some).map_err(|_| Malformed)
    }

    fn text(&mut self) -> Result<&'a str, Malformed> {
        self.optional_text()?.ok_or(Malformed)
    }
}

impl<'a> GetFields<'a> for &'a [u8] {
    fn take_bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.split_off(..len).ok_or(Malformed)
    }

    fn varint<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.try_get_u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return T::try_from(value).map_err(|_| Malformed);
            }
        }
        Err(Malformed)
    }
}
