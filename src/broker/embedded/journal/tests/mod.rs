//! What recovery makes of torn and damaged files.

mod repair;

use std::sync::Arc;

use super::disk::BLOCK;
use super::scanner::Scanner;
use super::segment::name;
use super::{Disk, FORMAT_VERSION, Fault, Import, Recovery, SimulatedDisk, StorageError, Writer};
use crate::broker::embedded::record::{Place, Placed, Position, Record};
use crate::message::{Address, Message, MessageId, Source, Timestamp};

fn put(number: u64, body: Vec<u8>) -> Record {
    put_in("queue/q", number, body)
}

fn put_in(address: &str, number: u64, body: Vec<u8>) -> Record {
    let address = Address::parse(address).unwrap();
    let (source, position) = (Source::from(&address), Position(number));
    let place = Place { source, position, deliveries: 0, due: None, expires: None, dead: None };
    let message =
        Message { body: body.into(), ..Message::new(MessageId(7), address, Timestamp(1)) };
    Record::Put(Placed { message: Arc::new(message), places: [place].into() })
}

fn append(writer: &mut Writer, record: Record) {
    let size_bound = record.size_bound();
    writer.append(&[record], size_bound).unwrap();
}

/// The writer, and the numbers of the records that were replayed.
fn open(disk: &SimulatedDisk) -> Result<(Writer, Vec<u64>), StorageError> {
    let mut numbers = Vec::new();
    let (_, writer) = Recovery::begin(Arc::new(disk.clone()))?.replay(0, |record, _| {
        let Record::Put(placed) = record else { panic!("{record:?}") };
        numbers.push(placed.places[0].position.0);
    })?;
    Ok((writer, numbers))
}

/// Three segments, of 15, 15 and 3 frames of one block each.
fn journal(closed: bool) -> SimulatedDisk {
    seeded_journal(0, closed)
}

fn seeded_journal(seed: u64, closed: bool) -> SimulatedDisk {
    let disk = SimulatedDisk::new(seed);
    let (mut writer, _) = open(&disk).unwrap();
    (0..33).for_each(|number| append(&mut writer, put(number, vec![b'x'; 100])));
    if closed {
        writer.close().unwrap();
    }
    disk
}

/// Expects a refusal that changes nothing, and returns its text.
fn refusal(disk: &SimulatedDisk) -> String {
    let before = disk.contents();
    let error = open(disk).map(|(_, numbers)| numbers).unwrap_err();
    assert!(disk.contents() == before, "a journal that was refused has changed");
    error.to_string()
}

#[test]
fn records_come_back_in_order_across_segments_and_restarts() {
    let disk = journal(false);
    let (mut writer, numbers) = open(&disk).unwrap();
    assert_eq!(numbers, (0..33).collect::<Vec<_>>());
    append(&mut writer, put(33, Vec::new()));
    writer.close().unwrap();
    assert_eq!(open(&disk).unwrap().1, (0..34).collect::<Vec<_>>());
    assert!(disk.contents().keys().all(|name| !name.ends_with(".torn")));
}

#[test]
fn a_torn_last_frame_is_set_aside() {
    let disk = journal(false);
    disk.tamper(&name(3), |bytes| bytes[3 * BLOCK + 50] ^= 1);
    assert_eq!(open(&disk).unwrap().1.len(), 32);
    assert!(disk.contents()["0000000003.journal.torn"].ends_with(&[b'x'; 100]));
    assert_eq!(open(&disk).unwrap().1.len(), 32);
}

#[test]
fn journal_bytes_in_a_torn_body_do_not_pass_as_a_frame() {
    let disk = SimulatedDisk::new(0);
    let (mut writer, _) = open(&disk).unwrap();
    append(&mut writer, put(0, Vec::new()));
    let frame_header = &disk.contents()[&name(1)][BLOCK..BLOCK + 21];
    // With an odd length, one of the copies starts on a block boundary.
    append(&mut writer, put(1, frame_header.repeat(BLOCK + 1)));
    disk.tamper(&name(1), |bytes| bytes[2 * BLOCK] ^= 1);
    assert_eq!(open(&disk).unwrap().1, [0]);
}

#[test]
fn a_flipped_bit_anywhere_else_is_reported_by_file_and_offset() {
    for (closed, segment, frame) in [(false, 1, 15), (false, 2, 1), (false, 3, 2), (true, 3, 3)] {
        for byte in [0, 9, 13, 17, 20, 150] {
            let disk = journal(closed);
            disk.tamper(&name(segment), |bytes| bytes[frame * BLOCK + byte] ^= 4);
            let expected = format!("{} is damaged at offset {}", name(segment), frame * BLOCK);
            assert!(refusal(&disk).starts_with(&expected), "{expected}, byte {byte}");
        }
    }
}

#[test]
fn a_segment_that_is_cut_short_is_damage() {
    for (closed, segment) in [(false, 1), (true, 3)] {
        let disk = journal(closed);
        disk.tamper(&name(segment), |bytes| bytes.truncate(2 * BLOCK));
        assert_eq!(
            refusal(&disk),
            format!("{} is damaged at offset 8192: the file is cut short", name(segment))
        );
    }
}

#[test]
fn any_missing_file_is_damage() {
    for file in [name(1), name(2), name(3), "manifest".to_owned()] {
        let disk = journal(false);
        disk.remove(&file).unwrap();
        assert_eq!(refusal(&disk), format!("{file} is damaged at offset 0: the file is missing"));
    }
}

#[test]
fn a_manifest_older_than_its_segments_is_damage() {
    let disk = journal(true);
    let old = disk.contents()["manifest"].clone();
    append(&mut open(&disk).unwrap().0, put(33, Vec::new()));
    disk.tamper("manifest", |bytes| *bytes = old);
    assert!(refusal(&disk).contains("the manifest is older"));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let disk = journal(false);
    disk.tamper("manifest", |bytes| {
        bytes[8..12].copy_from_slice(&(FORMAT_VERSION + 1).to_le_bytes())
    });
    assert!(refusal(&disk).starts_with(&format!("its format is version {}", FORMAT_VERSION + 1)));
}

#[test]
fn a_segment_can_be_scanned_while_its_writer_cuts_off_the_zeros() {
    let disk = SimulatedDisk::new(0);
    let (mut writer, _) = open(&disk).unwrap();
    append(&mut writer, put(0, Vec::new()));
    let mut scanner = Scanner::open(&disk, 1).unwrap();
    writer.close().unwrap();
    assert!(scanner.next_frame(Some(2 * BLOCK as u32)).unwrap().is_some());
}

/// The kill leaves a manifest whose name is not durable. A start that deleted the segments which
/// it no longer lists could, after the power cut, leave the old manifest without them.
#[test]
fn a_kill_while_segments_are_freed_and_a_power_cut_in_the_next_start_are_no_damage() {
    for (seed, operations) in (0..8).flat_map(|seed| (0..6).map(move |count| (seed, count))) {
        let disk = seeded_journal(seed, false);
        let recovery = Recovery::begin(Arc::new(disk.clone())).unwrap();
        let (store, _) = recovery.replay(0, |_, _| {}).unwrap();
        disk.plan(Fault::StopAtDirectorySync, 0);
        store.free_before(3).unwrap_err();
        disk.restart();
        disk.plan(Fault::Stop, operations);
        assert!(matches!(open(&disk), Err(StorageError::Io(_))));
        disk.cut_power();
        assert!(open(&disk).unwrap().1.ends_with(&[30, 31, 32]));
    }
}

#[test]
fn an_import_that_a_power_cut_ends_is_never_taken_for_a_journal() {
    for operations in 0.. {
        let disk = SimulatedDisk::new(operations.into());
        disk.remove("manifest").and_then(|()| disk.sync()).unwrap();
        disk.plan(Fault::Stop, operations);
        let imported = Import::begin(Arc::new(disk.clone()), 0).and_then(|mut import| {
            (0..3).try_for_each(|number| import.add(put(number, vec![0; 2 << 20])))?;
            import.finish()
        });
        disk.cut_power();
        let untouched = disk.contents().is_empty();
        match open(&disk) {
            Ok((_, numbers)) => assert!(numbers == [0, 1, 2] || untouched && imported.is_err()),
            Err(error) => assert!(matches!(error, StorageError::Incomplete) && imported.is_err()),
        }
        if imported.is_ok() {
            break;
        }
    }
}
