//! The set of files that make up an open journal, shared by its writer, readers and reclaimer.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use super::disk::{Disk, File};
use super::manifest::Manifest;
use super::segment;
use super::traffic::Traffic;

const RESERVE: &str = "reserve";
/// Room to carry one segment forward, to acknowledge another's messages, and to spare.
const RESERVE_SEGMENTS: u64 = 3;
const MIN_SEGMENT_BYTES: u64 = 64 << 10;
const MAX_SEGMENT_BYTES: u64 = 1 << 30;
/// Half of the fewest descriptors that connections leave.
const MAX_KEPT_OPEN: usize = 16;

pub fn is_out_of_space(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

pub struct Store {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) traffic: Arc<Traffic>,
    /// A segment takes no more frames once it is this long.
    pub segment_bytes: u64,
    manifest: Mutex<Manifest>,
    /// Where the durable frames of each segment end.
    ends: Mutex<BTreeMap<u32, u32>>,
    kept_open: Mutex<BTreeMap<u32, Arc<dyn File>>>,
    /// Whether the reserve has been given up.
    full: AtomicBool,
    lock: Mutex<Option<Box<dyn File>>>,
}

impl Store {
    pub(super) fn new(
        disk: Arc<dyn Disk>,
        lock: Box<dyn File>,
        manifest: Manifest,
        ends: BTreeMap<u32, u32>,
        segment_bytes: u64,
    ) -> io::Result<Self> {
        // On a small disk, the reserve must not take a large part of it.
        let segment_bytes = match disk.space()?.total {
            0 => segment_bytes,
            total => segment_bytes.min(total / 64),
        };
        Ok(Self {
            disk,
            traffic: Arc::default(),
            segment_bytes: segment_bytes.clamp(MIN_SEGMENT_BYTES, MAX_SEGMENT_BYTES),
            manifest: Mutex::new(manifest),
            ends: Mutex::new(ends),
            kept_open: Mutex::default(),
            full: AtomicBool::new(true),
            lock: Mutex::new(Some(lock)),
        })
    }

    pub fn is_full(&self) -> bool {
        self.full.load(SeqCst)
    }

    /// How much a long job may write between syncs. If the disk fills up, all of that must fit in
    /// the reserve.
    pub fn job_allowance(&self) -> usize {
        self.segment_bytes as usize / 4
    }

    pub fn available(&self) -> io::Result<u64> {
        Ok(self.disk.space()?.available)
    }

    /// The length of each segment.
    pub fn lengths(&self) -> BTreeMap<u32, u32> {
        self.ends.lock().clone()
    }

    pub(super) fn end_of(&self, segment: u32) -> Option<u32> {
        self.ends.lock().get(&segment).copied()
    }

    pub(super) fn set_end(&self, segment: u32, end: u32) {
        self.ends.lock().insert(segment, end);
    }

    /// A segment for short reads, which take less time than opening it.
    pub(super) fn kept_open(&self, number: u32) -> io::Result<Arc<dyn File>> {
        let mut kept = self.kept_open.lock();
        if let Some(file) = kept.get(&number) {
            return Ok(file.clone());
        }
        if kept.len() == MAX_KEPT_OPEN {
            kept.pop_first();
        }
        let file = self.disk.open(&segment::name(number))?;
        Ok(kept.entry(number).or_insert(file.into()).clone())
    }

    pub(super) fn update_manifest(&self, change: impl FnOnce(&mut Manifest)) -> io::Result<()> {
        let mut manifest = self.manifest.lock();
        let mut changed = *manifest;
        change(&mut changed);
        changed.write(&*self.disk)?;
        *manifest = changed;
        Ok(())
    }

    /// Deletes the segments before `first`. Only the oldest may go: a later one may hold the
    /// `Remove` of a message in an earlier one.
    pub fn free_before(&self, first: u32) -> io::Result<()> {
        let Some(oldest) = self.ends.lock().keys().next().copied().filter(|oldest| *oldest < first)
        else {
            return Ok(());
        };
        self.with_room(|| self.update_manifest(|manifest| manifest.first = first))?;
        for number in oldest..first {
            // An open file would keep its space.
            self.kept_open.lock().remove(&number);
            self.traffic.give_way(|| self.disk.remove(&segment::name(number)))?;
            self.ends.lock().remove(&number);
        }
        self.disk.sync()
    }

    /// Runs `action`, and if the disk has no room for it, again after giving up the reserve.
    pub(super) fn with_room<T>(&self, action: impl Fn() -> io::Result<T>) -> io::Result<T> {
        match action() {
            Err(error) if is_out_of_space(&error) => self.spend_reserve().and_then(|()| action()),
            done => done,
        }
    }

    /// Gives the reserve's space to the records that will free more.
    pub(super) fn spend_reserve(&self) -> io::Result<()> {
        let _one_at_a_time = self.manifest.lock();
        self.full.store(true, SeqCst);
        match self.disk.remove(RESERVE) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            // Some file systems hand the space out only once the removal is durable.
            removed => removed.and_then(|()| self.disk.sync()),
        }
    }

    /// Sets the reserve aside, if there is room for it and for a segment of messages.
    pub fn restore_reserve(&self) -> io::Result<()> {
        let _one_at_a_time = self.manifest.lock();
        let len = RESERVE_SEGMENTS * self.segment_bytes;
        if !self.disk.open(RESERVE).is_ok_and(|file| file.len().is_ok_and(|found| found >= len)) {
            let space = self.disk.space()?;
            if space.total > 0 && space.available < len + self.segment_bytes {
                return Ok(());
            }
            match self.disk.create(RESERVE, false).and_then(|file| file.allocate(len)) {
                Err(error) if is_out_of_space(&error) => {
                    return self.disk.remove(RESERVE).or(Ok(()));
                }
                allocated => allocated?,
            }
        }
        self.full.store(false, SeqCst);
        Ok(())
    }

    /// Lets another process, or another broker in this one, have the directory.
    pub fn unlock(&self) {
        self.lock.lock().take();
    }
}
