//! Any bytes in a segment are replayed or reported as damage, and a repair makes a sound journal of
//! them. The input is written as a frame with a right checksum, so that it reaches the records, and
//! then once more as it is.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use jmsgate::broker::embedded::{StorageError, maintenance};

static DIRECTORY: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let manifest = [&b"jmsgateM"[..], &numbers([1]), &[0; 32], &numbers([1, 1, 0])].concat();
    fs::write(directory.path().join("manifest"), sealed(manifest)).unwrap();
    directory
});

fn numbers<const N: usize>(numbers: [u32; N]) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn sealed(bytes: Vec<u8>) -> Vec<u8> {
    [&bytes[..], &numbers([crc32fast::hash(&bytes)])].concat()
}

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let mut segment =
        sealed([&b"jmsgateJ"[..], &numbers([1, 1, 0, 0]), &[1], &numbers([0])].concat());
    segment.resize(4096, 0);
    segment.extend(numbers([0, 0, 4096, payload.len() as u32, crc32fast::hash(payload)]));
    segment.extend(payload.repeat(2));
    fs::write(DIRECTORY.path().join("0000000001.journal"), segment).unwrap();
    let verdict = maintenance::verify(DIRECTORY.path());
    assert!(matches!(verdict, Ok(_) | Err(StorageError::Damaged { .. })), "{verdict:?}");
    let repaired = tempfile::tempdir().unwrap();
    maintenance::repair(DIRECTORY.path(), repaired.path()).unwrap();
    maintenance::verify(repaired.path()).unwrap();
});
