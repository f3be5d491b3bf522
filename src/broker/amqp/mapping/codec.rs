//! AMQP values, one level at a time.
//!
//! Any producer can put any bytes in a queue. So nothing here recurses or allocates by a stated
//! size, and a value that is not needed is passed over, or copied, without being understood.

use bytes::BufMut;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Ubyte(u8),
    Ushort(u16),
    Uint(u32),
    Ulong(u64),
    Float(f32),
    Double(f64),
    Char(char),
    Timestamp(i64),
    Uuid(u128),
    Binary(&'a [u8]),
    /// An array of `byte`.
    ByteArray(&'a [u8]),
    String(&'a str),
    Symbol(&'a str),
    /// The whole encoding of anything else: a list, a map, or something that JMS has no use for.
    Encoded(&'a [u8]),
}

const DESCRIBED: u8 = 0x00;
const EMPTY_LIST: u8 = 0x45;
const LIST: u8 = 0xd0;
const MAP: u8 = 0xd1;
const ARRAY: u8 = 0xf0;
const BYTE: u8 = 0x51;

/// Takes a value that is not described, and returns its format code and content.
fn take_plain<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let code = *bytes.split_off_first()?;
    let len = match code >> 4 {
        0x4 => 0,
        width @ 0x5..=0x9 => 1 << (width - 0x5),
        0xa | 0xc | 0xe => usize::from(*bytes.split_off_first()?),
        0xb | 0xd | 0xf => u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize,
        _ => return None,
    };
    Some((code, bytes.split_off(..len)?))
}

/// Takes the next value.
pub fn take<'a>(bytes: &mut &'a [u8]) -> Option<Item<'a>> {
    let start = *bytes;
    let (mut lacking, mut plain) = (1_usize, None);
    while lacking > 0 {
        if let Some(rest) = bytes.strip_prefix(&[DESCRIBED]) {
            (*bytes, lacking) = (rest, lacking + 1);
        } else {
            (plain, lacking) = (Some(take_plain(bytes)?), lacking - 1);
        }
    }
    let whole = start.get(..start.len() - bytes.len())?;
    let scalar = plain.filter(|_| whole.first() != Some(&DESCRIBED)).and_then(scalar);
    Some(scalar.unwrap_or(Item::Encoded(whole)))
}

fn scalar((code, content): (u8, &[u8])) -> Option<Item<'_>> {
    let bits = || content.iter().fold(0, |bits, byte| bits << 8 | u128::from(*byte));
    Some(match code {
        0x40 => Item::Null,
        0x41 => Item::Boolean(true),
        0x42 | 0x56 => Item::Boolean(bits() != 0),
        0x50 => Item::Ubyte(bits() as u8),
        0x60 => Item::Ushort(bits() as u16),
        0x43 | 0x52 | 0x70 => Item::Uint(bits() as u32),
        0x44 | 0x53 | 0x80 => Item::Ulong(bits() as u64),
        BYTE => Item::Byte(bits() as i8),
        0x61 => Item::Short(bits() as i16),
        0x54 => Item::Int((bits() as i8).into()),
        0x71 => Item::Int(bits() as i32),
        0x55 => Item::Long((bits() as i8).into()),
        0x81 => Item::Long(bits() as i64),
        0x72 => Item::Float(f32::from_bits(bits() as u32)),
        0x82 => Item::Double(f64::from_bits(bits() as u64)),
        0x73 => Item::Char(char::from_u32(bits() as u32)?),
        0x83 => Item::Timestamp(bits() as i64),
        0x98 => Item::Uuid(bits()),
        0xa0 | 0xb0 => Item::Binary(content),
        0xe0 => Item::ByteArray(content.get(1..)?.strip_prefix(&[BYTE])?),
        ARRAY => Item::ByteArray(content.get(4..)?.strip_prefix(&[BYTE])?),
        0xa1 | 0xb1 => Item::String(str::from_utf8(content).ok()?),
        0xa3 | 0xb3 => Item::Symbol(str::from_utf8(content).ok()?),
        _ => return None,
    })
}

impl<'a> Item<'a> {
    pub fn text(self) -> Option<&'a str> {
        if let Self::String(text) | Self::Symbol(text) = self { Some(text) } else { None }
    }

    /// A string that is not UTF-8 but Java's variant of it, which encodes each half of a surrogate
    /// pair by itself. ActiveMQ passes a Java client's strings on like that.
    pub fn java_text(self) -> Option<String> {
        let Self::Encoded(mut bytes) = self else { return None };
        let (0xa1 | 0xb1, mut rest) = take_plain(&mut bytes)? else { return None };
        let mut units = Vec::new();
        while let Some(&lead) = rest.split_off_first() {
            let (bits, more) = match lead.leading_ones() {
                0 => (lead, 0),
                length @ (2 | 3) => (lead & (0x7f >> length), length as usize - 1),
                _ => return None,
            };
            let add = |unit: u16, byte: &u8| {
                (byte >> 6 == 0b10).then(|| unit << 6 | u16::from(byte & 0x3f))
            };
            units.push(rest.split_off(..more)?.iter().try_fold(bits.into(), add)?);
        }
        String::from_utf16(&units).ok()
    }

    /// Any whole number or time that fits.
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Byte(n) => Some(n.into()),
            Self::Short(n) => Some(n.into()),
            Self::Int(n) => Some(n.into()),
            Self::Long(n) | Self::Timestamp(n) => Some(n),
            Self::Ubyte(n) => Some(n.into()),
            Self::Ushort(n) => Some(n.into()),
            Self::Uint(n) => Some(n.into()),
            Self::Ulong(n) => n.try_into().ok(),
            _ => None,
        }
    }

    /// A described value's descriptor and value.
    pub fn described(self) -> Option<(Self, Self)> {
        let Self::Encoded([DESCRIBED, rest @ ..]) = self else { return None };
        let mut rest = rest;
        Some((take(&mut rest)?, take(&mut rest)?))
    }

    pub fn list(self) -> Option<Vec<Self>> {
        if self == Self::Encoded(&[EMPTY_LIST]) { Some(Vec::new()) } else { self.elements(LIST) }
    }

    pub fn map(self) -> Option<Vec<(Self, Self)>> {
        let elements = self.elements(MAP)?;
        let (pairs, []) = elements.as_chunks() else { return None };
        Some(pairs.iter().map(|[key, value]| (*key, *value)).collect())
    }

    fn elements(self, wide_code: u8) -> Option<Vec<Self>> {
        let Self::Encoded(mut bytes) = self else { return None };
        let (code, content) =
            take_plain(&mut bytes).filter(|(code, _)| code | 0x10 == wide_code)?;
        let mut rest = content.get(if code == wide_code { 4 } else { 1 }..)?;
        std::iter::from_fn(|| (!rest.is_empty()).then(|| take(&mut rest))).collect()
    }

    pub fn put(self, out: &mut Vec<u8>) {
        let mut fixed = |code, bytes: &[u8]| {
            out.push(code);
            out.extend_from_slice(bytes);
        };
        match self {
            Self::Null => fixed(0x40, &[]),
            Self::Boolean(flag) => fixed(if flag { 0x41 } else { 0x42 }, &[]),
            Self::Byte(n) => fixed(BYTE, &n.to_be_bytes()),
            Self::Short(n) => fixed(0x61, &n.to_be_bytes()),
            Self::Int(n) => fixed(0x71, &n.to_be_bytes()),
            Self::Long(n) => fixed(0x81, &n.to_be_bytes()),
            Self::Ubyte(n) => fixed(0x50, &[n]),
            Self::Ushort(n) => fixed(0x60, &n.to_be_bytes()),
            Self::Uint(n) => fixed(0x70, &n.to_be_bytes()),
            Self::Ulong(n) => fixed(0x80, &n.to_be_bytes()),
            Self::Float(n) => fixed(0x72, &n.to_be_bytes()),
            Self::Double(n) => fixed(0x82, &n.to_be_bytes()),
            Self::Char(c) => fixed(0x73, &u32::from(c).to_be_bytes()),
            Self::Timestamp(n) => fixed(0x83, &n.to_be_bytes()),
            Self::Uuid(n) => fixed(0x98, &n.to_be_bytes()),
            Self::Binary(bytes) => put_sized(out, 0xa0, bytes),
            Self::ByteArray(bytes) => {
                out.push(ARRAY);
                out.put_u32(bytes.len() as u32 + 5);
                out.put_u32(bytes.len() as u32);
                out.push(BYTE);
                out.extend_from_slice(bytes);
            }
            Self::String(text) => put_sized(out, 0xa1, text.as_bytes()),
            Self::Symbol(text) => put_sized(out, 0xa3, text.as_bytes()),
            Self::Encoded(bytes) => out.extend_from_slice(bytes),
        }
    }
}

fn put_sized(out: &mut Vec<u8>, narrow_code: u8, bytes: &[u8]) {
    if let Ok(len) = u8::try_from(bytes.len()) {
        out.extend([narrow_code, len]);
    } else {
        out.push(narrow_code | 0x10);
        out.put_u32(bytes.len() as u32);
    }
    out.extend_from_slice(bytes);
}

/// Begins a described value.
pub fn put_descriptor(out: &mut Vec<u8>, code: u8) {
    out.extend([DESCRIBED, 0x53, code]);
}

pub fn put_list<'a>(out: &mut Vec<u8>, items: impl IntoIterator<Item = Item<'a>>) {
    put_compound(out, LIST, items.into_iter());
}

pub fn put_map<'a>(out: &mut Vec<u8>, pairs: impl IntoIterator<Item = (Item<'a>, Item<'a>)>) {
    put_compound(out, MAP, pairs.into_iter().flat_map(|(key, value)| [key, value]));
}

fn put_compound<'a>(out: &mut Vec<u8>, code: u8, items: impl Iterator<Item = Item<'a>>) {
    out.push(code);
    let start = out.len();
    out.put_u64(0);
    let count = items.map(|item| item.put(out)).fold(0, |count, ()| count + 1);
    let size = out.len() - start - 4;
    let mut head = &mut out[start..];
    head.put_u32(size as u32);
    head.put_u32(count);
}
