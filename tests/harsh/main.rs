//! The real binary under overload, at its largest limits, on a full disk and with a clock that
//! jumps. It needs Linux, `prlimit`, libfaketime, and root to mount a tmpfs.
//!
//! Run it with `cargo test --test harsh -- --test-threads 1`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod clock;
mod full_disk;
mod limits;
mod overload;
mod soak;
#[allow(unused, reason = "it is shared with the other suites")]
#[path = "../api/support/mod.rs"]
mod support;

use support::Gateway;

const MIB: usize = 1 << 20;

/// A line of the process's status, such as `VmRSS`, in MiB.
fn memory(gateway: &Gateway, field: &str) -> usize {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", gateway.pid().as_raw_pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() >> 10
}
