//! Keeps the memory that the allocator holds close to what is in use.
//!
//! It keeps freed memory for seconds, and a large message often fits in none of the holes. So with
//! messages of unlike sizes, a full budget would take twice its size. To hand each hole back at
//! once would slow such messages by up to half, so only a process that has grown large does that.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, thread};

const BYTES_BETWEEN_TRIMS: usize = 32 << 20;
/// Above a full budget of the default size, and far enough under 512 MiB for a batch's copies.
const LARGE_PROCESS_KIB: u64 = 320 << 10;

/// To be called where messages come into memory: from a client, the disk or a broker.
pub fn count_intake(bytes: usize) {
    static INTAKE: AtomicUsize = AtomicUsize::new(0);
    if INTAKE.fetch_add(bytes, Relaxed) % BYTES_BETWEEN_TRIMS + bytes >= BYTES_BETWEEN_TRIMS {
        // A trim takes milliseconds. If there is no thread for it, the next one makes up for that.
        let _ = thread::Builder::new().spawn(|| {
            if resident_kib().is_none_or(|kib| kib > LARGE_PROCESS_KIB) {
                mimalloc::collect(true);
            }
        });
    }
}

fn resident_kib() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}
