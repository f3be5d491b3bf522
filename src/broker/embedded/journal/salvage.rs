//! Finds all that is intact in a damaged journal.
//!
//! Each frame starts with its segment's salt and its own offset, so frames can be found again after
//! any damage. What lies between them goes to the [`Rescuer`].

use std::collections::BTreeSet;
use std::{fmt, io};

use bytes::{Buf, Bytes};

use super::StorageError;
use super::codec::Decoder;
use super::disk::{BLOCK, Disk, File};
use super::manifest::{self, Manifest};
use super::rescue::{Apply, DOUBTFUL, Rescued, Rescuer};
use super::scanner::Scanner;
use super::segment::{self, FIRST_FRAME, FRAME_HEADER_LEN, Header};
use crate::broker::embedded::record::Record;

/// A part of a journal that could not be read whole.
#[derive(Debug, PartialEq, Eq)]
pub struct Loss {
    pub file: String,
    pub offset: usize,
    pub what: &'static str,
    /// What was taken out of it all the same.
    pub rescued: Rescued,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at offset {}: {}", self.file, self.offset, self.what)?;
        match self.rescued {
            Rescued { messages: 0, .. } => Ok(()),
            Rescued { messages, doubtful: 0 } => {
                write!(f, " (intact messages taken from it: {messages})")
            }
            Rescued { messages, doubtful } => write!(
                f,
                " (intact messages taken from it: {messages}; the destination of {doubtful} is \
                 in doubt, so look for those in queue/{DOUBTFUL})"
            ),
        }
    }
}

/// Gives `apply` each record that is intact, in order, and changes nothing.
pub fn salvage(disk: &dyn Disk, apply: Apply<'_>) -> Result<Vec<Loss>, StorageError> {
    let manifest = Manifest::read(disk).ok().flatten();
    let mut numbers: BTreeSet<_> =
        disk.list()?.iter().filter_map(|name| segment::number(name)).collect();
    let (mut losses, mut rescuer) = (Vec::new(), Rescuer::new(apply));
    let whole_file = |file, what| Loss { file, offset: 0, what, rescued: Rescued::default() };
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
        let end = match manifest.filter(|manifest| manifest.last == number) {
            // One that never got into the manifest may have been begun before this one ended.
            Some(manifest) if !has_frames(disk, number.saturating_add(1)) => manifest.closed_at,
            _ => next.map(|next| next.header.previous_end),
        };
        let mut segment = Segment { name, bytes, losses: &mut losses, rescuer: &mut rescuer };
        segment.salvage(end.map(|end| end as usize))?;
    }
    rescuer.finish().map(|()| losses)
}

fn has_frames(disk: &dyn Disk, number: u32) -> bool {
    let len = disk.open(&segment::name(number)).and_then(|file| file.len());
    len.is_ok_and(|len| len > FIRST_FRAME.into())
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

struct Segment<'a, 'b> {
    name: String,
    bytes: Bytes,
    losses: &'a mut Vec<Loss>,
    rescuer: &'a mut Rescuer<'b>,
}

impl Segment<'_, '_> {
    fn salvage(&mut self, known_end: Option<usize>) -> Result<(), StorageError> {
        let used = self.bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        let end = known_end.unwrap_or(used);
        let Some(header) = self.header() else {
            self.lose(0, "no header and no frame can be found in it", Rescued::default());
            return Ok(());
        };
        let (bytes, salt) = (self.bytes.clone(), header.salt.to_le_bytes());
        // Where the last good frame ended, and where the bad ones since then start.
        let (mut offset, mut bad_frames) = (FIRST_FRAME as usize, Vec::new());
        for start in memchr::memmem::find_iter(&bytes, &salt).take_while(|start| *start < end) {
            if start < offset || header.frame_header(start as u64, &bytes[start..]).is_none() {
                continue;
            }
            let payload = self.payload(&header, start);
            let Some((records, payload)) = payload.as_ref().and_then(records).zip(payload) else {
                bad_frames.push(start);
                continue;
            };
            self.rescue(offset, start, std::mem::take(&mut bad_frames))?;
            records.into_iter().try_for_each(|record| self.rescuer.keep(record))?;
            offset =
                (start + FRAME_HEADER_LEN + payload.len()).next_multiple_of(header.alignment());
        }
        // The last message may end in zeros.
        let has_tail = known_end.is_none() && offset < used;
        self.rescue(offset, if has_tail { bytes.len() } else { end }, bad_frames)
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
    fn rescue(
        &mut self,
        start: usize,
        end: usize,
        mut frames: Vec<usize>,
    ) -> Result<(), StorageError> {
        let boundary = start.next_multiple_of(BLOCK);
        let is_padding =
            self.bytes.get(start..boundary).is_some_and(|gap| gap.iter().all(|byte| *byte == 0));
        let start = if is_padding { boundary } else { start };
        if start >= end {
            return Ok(());
        }
        let (present, mut rescued) = (end.min(self.bytes.len()), Rescued::default());
        frames.insert(0, start);
        for (frame, next) in frames.iter().zip(frames[1..].iter().chain([&present])) {
            let payload = self.bytes.slice((frame + FRAME_HEADER_LEN).min(*next)..*next);
            self.rescuer.rescue(&payload, &mut rescued)?;
        }
        let what = if present < end { "the file is cut short" } else { "a frame is damaged" };
        self.lose(start, what, rescued);
        Ok(())
    }

    fn lose(&mut self, offset: usize, what: &'static str, rescued: Rescued) {
        self.losses.push(Loss { file: self.name.clone(), offset, what, rescued });
    }
}

/// The records of a frame, unless one is malformed.
fn records(payload: &Bytes) -> Option<Vec<Record>> {
    let mut decoder = Decoder::new(payload);
    let records = std::iter::from_fn(|| decoder.record().transpose());
    records.map(|record| Some(record.ok()?.0)).collect()
}
