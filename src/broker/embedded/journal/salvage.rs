//! Finds all that is intact in a damaged journal.
//!
//! Each frame starts with its segment's salt and its own offset, so frames can be found again after
//! any damage. Out of a damaged frame, only messages are taken: they have checksums of their own,
//! and a removal that can't be trusted is better left out.

use std::collections::BTreeSet;
use std::{fmt, io};

use bytes::{Buf, Bytes};

use super::codec::Decoder;
use super::disk::{BLOCK, Disk, File};
use super::manifest::{self, Manifest};
use super::scanner::Scanner;
use super::segment::{self, FIRST_FRAME, FRAME_HEADER_LEN, Header};
use super::{StorageError, message_codec};
use crate::broker::embedded::record::Record;
use crate::message::{Name, Pattern, Source};

/// A part of a journal that could not be read whole.
#[derive(Debug, PartialEq, Eq)]
pub struct Loss {
    pub file: String,
    pub offset: usize,
    pub what: &'static str,
    /// How many messages were taken out of it all the same.
    pub rescued: usize,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at offset {}: {}", self.file, self.offset, self.what)?;
        if self.rescued > 0 {
            write!(f, " (intact messages taken from it: {})", self.rescued)
        } else {
            Ok(())
        }
    }
}

type Apply<'a> = &'a mut dyn FnMut(Record) -> Result<(), StorageError>;

/// Gives `apply` each record that is intact, in order, and changes nothing.
pub fn salvage(disk: &dyn Disk, apply: Apply<'_>) -> Result<Vec<Loss>, StorageError> {
    let manifest = Manifest::read(disk).ok().flatten();
    let mut numbers: BTreeSet<_> =
        disk.list()?.iter().filter_map(|name| segment::number(name)).collect();
    let mut losses = Vec::new();
    let whole_file = |file, what| Loss { file, offset: 0, what, rescued: 0 };
    match manifest {
        // Those before it were being freed, perhaps after the ones with their removals.
        Some(manifest) => {
            numbers = numbers
                .split_off(&manifest.first)
                .into_iter()
                .chain(manifest.first..=manifest.last)
                .collect()
        }
        None => losses.push(whole_file(
            manifest::NAME.to_owned(),
            "it can't be read, so a missing first or last segment would go unnoticed",
        )),
    }
    for &number in &numbers {
        if numbers.first() != Some(&number) && !numbers.contains(&(number - 1)) {
            losses.push(whole_file(segment::name(number - 1), "the file is missing"));
        }
        let name = segment::name(number);
        let Ok((bytes, unreadable)) = disk.open(&name).and_then(|file| read_what_can_be(&*file))
        else {
            losses.push(whole_file(name, "the file is missing or can't be read"));
            continue;
        };
        let what = "the disk can't read one or more blocks from here on";
        losses.extend(unreadable.map(|offset| Loss { offset, ..whole_file(name.clone(), what) }));
        let next = number.checked_add(1).and_then(|next| Scanner::open(disk, next).ok());
        let closed_at = manifest
            .filter(|manifest| manifest.last == number)
            .and_then(|manifest| manifest.closed_at);
        let end = next.map(|next| next.header.previous_end).or(closed_at).map(|end| end as usize);
        Segment { name, bytes, losses: &mut losses }.salvage(end, apply)?;
    }
    Ok(losses)
}

/// A file with zeros for each block that can't be read, and the offset of the first such block.
fn read_what_can_be(file: &dyn File) -> io::Result<(Bytes, Option<usize>)> {
    let (mut bytes, mut unreadable) = (vec![0; file.len()? as usize], None);
    if file.read_at(&mut bytes, 0).is_err() {
        for (offset, block) in (0..).step_by(BLOCK).zip(bytes.chunks_mut(BLOCK)) {
            if file.read_at(block, offset as u64).is_err() {
                block.fill(0);
                unreadable.get_or_insert(offset);
            }
        }
    }
    Ok((bytes.into(), unreadable))
}

struct Segment<'a> {
    name: String,
    bytes: Bytes,
    losses: &'a mut Vec<Loss>,
}

impl Segment<'_> {
    fn salvage(&mut self, known_end: Option<usize>, apply: Apply<'_>) -> Result<(), StorageError> {
        let used = self.bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        let end = known_end.unwrap_or(used);
        let Some(header) = self.header() else {
            self.lose(0, "no header and no frame can be found in it", 0);
            return Ok(());
        };
        let (bytes, salt) = (self.bytes.clone(), header.salt.to_le_bytes());
        let mut offset = FIRST_FRAME as usize;
        for start in memchr::memmem::find_iter(&bytes, &salt).take_while(|start| *start < end) {
            let Some(payload) = self.payload(&header, start).filter(|_| start >= offset) else {
                continue;
            };
            self.rescue(offset, start, apply)?;
            let mut decoder = Decoder::new(&payload);
            while let Ok(Some((record, _))) = decoder.record() {
                apply(record)?;
            }
            offset =
                (start + FRAME_HEADER_LEN + payload.len()).next_multiple_of(header.alignment());
        }
        self.rescue(offset, end, apply)
    }

    /// Its header or, failing that, one that fits the first frame on a block boundary.
    fn header(&self) -> Option<Header> {
        let from_frame = |offset: usize| {
            let salt = self.bytes.get(offset..)?.try_get_u64_le().ok()?;
            let header = Header { number: 0, salt, tight: true, previous_end: 0 };
            self.payload(&header, offset).map(|_| header)
        };
        let stored = self.bytes.get(..Header::LEN).and_then(|bytes| Header::decode(bytes).ok());
        stored.or_else(|| (BLOCK..self.bytes.len()).step_by(BLOCK).find_map(from_frame))
    }

    fn payload(&self, header: &Header, offset: usize) -> Option<Bytes> {
        let (len, checksum) = header.frame_header(offset as u64, self.bytes.get(offset..)?)?;
        let payload = self.bytes.get(offset + FRAME_HEADER_LEN..)?.get(..len)?;
        (header.checksum(payload) == checksum).then(|| self.bytes.slice_ref(payload))
    }

    /// Takes the messages that can still be read from what lies between two good frames.
    fn rescue(&mut self, start: usize, end: usize, apply: Apply<'_>) -> Result<(), StorageError> {
        let boundary = start.next_multiple_of(BLOCK);
        let is_padding =
            self.bytes.get(start..boundary).is_some_and(|gap| gap.iter().all(|byte| *byte == 0));
        let start = if is_padding { boundary } else { start };
        if start >= end {
            return Ok(());
        }
        let present = end.min(self.bytes.len());
        let payload = self.bytes.slice((start + FRAME_HEADER_LEN).min(present)..present);
        let (mut decoder, mut rescued) = (Decoder::new(&payload), 0);
        while let Ok(Some((record, range))) = decoder.record() {
            if let Record::Put(placed) | Record::Copy(placed) = &record
                && placed.places.iter().all(|place| is_well_named(&place.source))
                && message_codec::decode(
                    &payload.slice(range),
                    Some(placed.message.body.len()),
                    &placed.places[0].source,
                )
                .is_ok()
            {
                apply(record)?;
                rescued += 1;
            }
        }
        self.lose(
            start,
            if present < end { "the file is cut short" } else { "a frame is damaged" },
            rescued,
        );
        Ok(())
    }

    fn lose(&mut self, offset: usize, what: &'static str, rescued: usize) {
        self.losses.push(Loss { file: self.name.clone(), offset, what, rescued });
    }
}

fn is_well_named(source: &Source) -> bool {
    match source {
        Source::Queue(name) => Name::of_queue(name).is_ok(),
        Source::Subscription(topic, name) => Pattern::new(topic).is_ok() && Name::new(name).is_ok(),
        Source::Topic(_) | Source::Inbox(_) => false,
    }
}
