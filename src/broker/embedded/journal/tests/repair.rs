//! What a repair finds in damaged files.

use std::collections::BTreeMap;

use super::*;
use crate::broker::embedded::journal::codec::Encoder;
use crate::broker::embedded::journal::segment::{FRAME_HEADER_LEN, Header};
use crate::broker::embedded::journal::{Loss, salvage};

const DOUBTFUL: &str = "queue/DLQ.repair";

/// The destination that each message ends up in, by its body.
fn repair(disk: &SimulatedDisk) -> (BTreeMap<Vec<u8>, String>, Vec<Loss>) {
    let mut held = BTreeMap::new();
    let losses = salvage(disk, &mut |record| {
        let (place, body) = match record {
            Record::Put(placed) => (placed.places[0].clone(), placed.message.body.to_vec()),
            Record::Move { source, position, to } => {
                (*to, held.remove(&(source.to_plain(), position)).unwrap())
            }
            _ => panic!("{record:?}"),
        };
        held.insert((place.source.to_plain(), place.position), body);
        Ok(())
    });
    (held.into_iter().map(|((source, _), body)| (body, source)).collect(), losses.unwrap())
}

fn one_frame(records: &[Record]) -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let (mut writer, _) = open(&disk).unwrap();
    writer.append(records, records.iter().map(Record::size_bound).sum()).unwrap();
    writer.close().unwrap();
    disk
}

fn encoded(records: &[Record]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes);
    for record in records {
        encoder.record(record);
    }
    bytes
}

#[test]
fn a_bad_sector_costs_only_its_own_frame() {
    let disk = journal(true);
    disk.make_unreadable(&name(2), 3 * BLOCK + 512);
    let mut count = 0;
    let losses = salvage(&disk, &mut |_| {
        count += 1;
        Ok(())
    });
    let first = &losses.unwrap()[0];
    assert_eq!((count, &first.file, first.offset), (32, &name(2), 3 * BLOCK));
}

#[test]
fn lost_bytes_anywhere_cost_only_the_messages_in_them_and_misplace_none() {
    const LOST: usize = 24;
    let queue = |number: u8| ["queue/a", "queue/b"][usize::from(number / 3 % 2)];
    let records = Vec::from_iter((1..12).map(|n| put_in(queue(n), n.into(), vec![n; 30])));
    let ends = Vec::from_iter((0..=records.len()).map(|count| encoded(&records[..count]).len()));
    for (start, filler) in (0..ends[records.len()]).flat_map(|start| [(start, 0), (start, 0xff)]) {
        let disk = one_frame(&records);
        disk.tamper(&name(1), |bytes| {
            bytes[BLOCK + FRAME_HEADER_LEN + start..][..LOST].fill(filler)
        });
        let (mut found, _) = repair(&disk);
        for (number, range) in (1..).zip(ends.windows(2)) {
            let touched = start < range[1] && range[0] < start + LOST;
            match found.remove(&vec![number; 30]) {
                Some(place) if place == queue(number) => {}
                Some(place) => assert!(place == DOUBTFUL && start < range[1], "{number} {start}"),
                None => assert!(touched, "message {number} is lost with the bytes at {start}"),
            }
        }
        assert!(found.is_empty(), "{found:?} were invented");
    }
}

#[test]
fn a_damaged_frame_does_not_hide_the_next_damaged_one() {
    let disk = SimulatedDisk::new(0);
    let (mut writer, _) = open(&disk).unwrap();
    for first in [0, 2] {
        writer.append(&[first, first + 1].map(|n| put(n.into(), vec![n; 30])), BLOCK).unwrap();
    }
    // The bodies of the first in each.
    disk.tamper(&name(1), |bytes| [1, 2].into_iter().for_each(|n| bytes[n * BLOCK + 90] ^= 1));
    let expected = [1, 3].map(|n| (vec![n; 30], "queue/q".to_owned()));
    assert_eq!(repair(&disk).0, expected.into());
}

#[test]
fn a_record_inside_a_body_never_reaches_a_queue() {
    let inner = encoded(&[put(7, b"inner".into())]);
    let records = [put(1, b"first".into()), put(2, inner), put(3, b"last".into())];
    for byte in encoded(&records[..1]).len()..encoded(&records[..2]).len() {
        let disk = one_frame(&records);
        disk.tamper(&name(1), |bytes| bytes[BLOCK + FRAME_HEADER_LEN + byte] ^= 0x40);
        let (found, _) = repair(&disk);
        assert!(found.get(&b"inner"[..]).is_none_or(|place| place == DOUBTFUL), "byte {byte}");
        assert!(found.contains_key(&b"last"[..]), "byte {byte}");
    }
}

/// With no file descriptor to spare, a writer can begin a segment and go on in the old one.
#[test]
fn a_segment_that_was_only_begun_does_not_cut_the_last_one_short() {
    let disk = SimulatedDisk::new(0);
    let (mut writer, _) = open(&disk).unwrap();
    (0..3).for_each(|n| append(&mut writer, put(n.into(), vec![n])));
    let mut begun = Vec::new();
    Header { number: 2, salt: 1, tight: false, previous_end: 2 * BLOCK as u32 }.encode(&mut begun);
    begun.resize(BLOCK, 0);
    disk.create(&name(2), false).unwrap().write_at(&begun, 0).unwrap();
    let (found, losses) = repair(&disk);
    assert_eq!((found.len(), losses), (3, Vec::new()));
}
