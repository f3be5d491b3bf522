//! Keeps work that can wait out of the way of syncs, which share the disk's queue with it.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use bytes::Bytes;

use super::disk::File;

/// A read of this size keeps a sync waiting about as long as another sync would.
const PIECE_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Traffic {
    /// Frames since work last gave way to them.
    frames: AtomicU64,
}

impl Traffic {
    pub fn count_frame(&self) {
        self.frames.fetch_add(1, Relaxed);
    }

    /// Does `work`. If frames are being written, leaves the disk to them for twice as long again.
    pub fn give_way<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let done = work();
        if self.frames.swap(0, Relaxed) > 0 {
            std::thread::sleep(2 * started.elapsed());
        }
        done
    }

    /// Reads `len` bytes, and gives way after each piece.
    pub fn read(&self, file: &dyn File, offset: u64, len: usize) -> io::Result<Bytes> {
        file.forgo_read_ahead();
        let mut buffer = vec![0; len];
        for (piece, offset) in buffer.chunks_mut(PIECE_BYTES).zip((offset..).step_by(PIECE_BYTES)) {
            self.give_way(|| file.read_at(piece, offset))?;
        }
        Ok(buffer.into())
    }
}
