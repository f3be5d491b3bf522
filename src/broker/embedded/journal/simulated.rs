//! A seeded disk in memory that keeps no promise that a real one doesn't make.
//!
//! A power cut keeps or loses each unsynced sector, length and name by itself, which covers lost,
//! torn and reordered writes. A failed sync leaves its bytes readable but never durable.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::{BLOCK, Disk, File, Space};
use super::manifest::Manifest;

const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This operation and all later ones fail, until the disk is restarted.
    Stop,
    /// As `Stop`, at the next sync of the directory, so that its newest names are not durable.
    StopAtDirectorySync,
    /// The next sync fails.
    FailSync,
}

#[derive(Default)]
struct Inode {
    current: Vec<u8>,
    durable: Vec<u8>,
    dirty: BTreeSet<usize>,
    /// A read that touches this byte fails.
    unreadable: Option<usize>,
}

/// Sets or clears one name, or two at once for a rename.
type NameChange = Vec<(String, Option<usize>)>;

struct Drive {
    random: fastrand::Rng,
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<NameChange>,
    capacity: u64,
    /// What goes wrong, after how many more operations.
    fault: Option<(Fault, u32)>,
    stopped: bool,
    trace: DefaultHasher,
}

fn change_names(names: &mut BTreeMap<String, usize>, change: &NameChange) {
    for (name, inode) in change {
        match inode {
            Some(inode) => names.insert(name.clone(), *inode),
            None => names.remove(name),
        };
    }
}

impl Drive {
    fn operation(&mut self, what: impl Hash) -> io::Result<()> {
        what.hash(&mut self.trace);
        match &mut self.fault {
            Some((Fault::Stop, 0)) => self.stopped = true,
            Some((_, left)) => *left = left.saturating_sub(1),
            None => {}
        }
        if self.stopped { Err(io::Error::other("the disk has stopped")) } else { Ok(()) }
    }

    fn sync_fails(&mut self) -> io::Result<()> {
        let failed = self.fault.take_if(|fault| *fault == (Fault::FailSync, 0));
        failed.map_or(Ok(()), |_| Err(io::Error::other("the sync failed")))
    }

    fn used(&self) -> u64 {
        self.names
            .values()
            .map(|inode| self.inodes[*inode].current.len().next_multiple_of(BLOCK) as u64)
            .sum()
    }

    fn inode(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn rename(&mut self, change: NameChange) {
        change_names(&mut self.names, &change);
        self.unsynced_names.push(change);
    }

    /// Writes as much as there is room for.
    fn write(&mut self, inode: usize, bytes: &[u8], offset: usize) -> io::Result<()> {
        let room = self.capacity.saturating_sub(self.used()) as usize / BLOCK * BLOCK;
        let file = &mut self.inodes[inode];
        let end = (offset + bytes.len())
            .min(file.current.len().next_multiple_of(BLOCK).saturating_add(room));
        if end > offset {
            file.current.resize(end.max(file.current.len()), 0);
            file.current[offset..end].copy_from_slice(&bytes[..end - offset]);
            file.dirty.extend(offset / SECTOR..end.div_ceil(SECTOR));
        }
        if end < offset + bytes.len() { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

impl Inode {
    /// Makes a length durable, and the dirty sectors that `survives` picks.
    fn persist(&mut self, len: usize, filler: u8, mut survives: impl FnMut() -> bool) {
        self.durable.resize(len, filler);
        for sector in std::mem::take(&mut self.dirty) {
            let range = sector * SECTOR..((sector + 1) * SECTOR).min(len).min(self.current.len());
            if !range.is_empty() && survives() {
                self.durable[range.clone()].copy_from_slice(&self.current[range]);
            }
        }
    }
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<Drive>>);

impl SimulatedDisk {
    /// An empty journal, with a secret that follows from the seed.
    pub fn new(seed: u64) -> Self {
        let disk = Self(Arc::new(Mutex::new(Drive {
            random: fastrand::Rng::with_seed(seed),
            inodes: Vec::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            capacity: 1 << 40,
            fault: None,
            stopped: false,
            trace: DefaultHasher::new(),
        })));
        let secret = [u128::from(seed).to_le_bytes(); 2];
        Manifest { secret, ..Manifest::new().unwrap() }.write(&disk).unwrap();
        disk
    }

    pub fn plan(&self, fault: Fault, after_operations: u32) {
        self.0.lock().fault = Some((fault, after_operations));
    }

    /// As if something else had taken all of the disk but `bytes`.
    pub fn leave_free(&self, bytes: u64) {
        let mut drive = self.0.lock();
        drive.capacity = drive.used() + bytes;
    }

    pub fn used(&self) -> u64 {
        self.0.lock().used()
    }

    pub fn has_unsynced_names(&self) -> bool {
        !self.0.lock().unsynced_names.is_empty()
    }

    /// A digest of every operation so far.
    pub fn trace(&self) -> u64 {
        self.0.lock().trace.finish()
    }

    /// The process has ended. What it wrote is still in the page cache, synced or not.
    pub fn restart(&self) {
        let mut drive = self.0.lock();
        (drive.fault, drive.stopped) = (None, false);
    }

    pub fn cut_power(&self) {
        self.restart();
        let Drive { random, inodes, names, durable_names, unsynced_names, .. } =
            &mut *self.0.lock();
        for change in unsynced_names.drain(..).filter(|_| random.bool()) {
            change_names(durable_names, &change);
        }
        names.clone_from(durable_names);
        for inode in names.values() {
            let file = &mut inodes[*inode];
            let (old, new) = (file.durable.len(), file.current.len());
            let len = [old, new, new, random.usize(old.min(new)..=old.max(new))][random.usize(..4)];
            let (filler, odds) = ([0, 0xa5][random.usize(..2)], [0, 5, 9, 10][random.usize(..4)]);
            file.persist(len, filler, || random.u8(..10) < odds);
            file.current.clone_from(&file.durable);
        }
    }

    /// Changes a file behind the journal's back.
    pub fn tamper(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut drive = self.0.lock();
        let inode = drive.inode(name).unwrap();
        let file = &mut drive.inodes[inode];
        change(&mut file.current);
        file.durable.clone_from(&file.current);
    }

    /// As if the sector at `offset` had gone bad.
    pub fn make_unreadable(&self, name: &str, offset: usize) {
        let mut drive = self.0.lock();
        let inode = drive.inode(name).unwrap();
        drive.inodes[inode].unreadable = Some(offset);
    }

    /// Every file, by name.
    pub fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let drive = self.0.lock();
        drive
            .names
            .iter()
            .map(|(name, inode)| (name.clone(), drive.inodes[*inode].current.clone()))
            .collect()
    }

    fn handle(&self, inode: usize, aligned: bool) -> Box<dyn File> {
        Box::new(Handle { disk: self.clone(), inode, aligned })
    }
}

impl Disk for SimulatedDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(self.handle(self.0.lock().inode(name)?, false))
    }

    fn open_to_overwrite(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.open(name)
    }

    fn create(&self, name: &str, aligned: bool) -> io::Result<Box<dyn File>> {
        let mut drive = self.0.lock();
        drive.operation(name)?;
        if let Ok(inode) = drive.inode(name) {
            drive.inodes[inode].current.clear();
            return Ok(self.handle(inode, aligned));
        }
        let inode = drive.inodes.len();
        drive.inodes.push(Inode::default());
        drive.rename(vec![(name.to_owned(), Some(inode))]);
        Ok(self.handle(inode, aligned))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut drive = self.0.lock();
        drive.operation((from, to))?;
        let inode = drive.inode(from)?;
        drive.rename(vec![(from.to_owned(), None), (to.to_owned(), Some(inode))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut drive = self.0.lock();
        drive.operation(name)?;
        drive.inode(name)?;
        drive.rename(vec![(name.to_owned(), None)]);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut drive = self.0.lock();
        drive.stopped |= drive.fault == Some((Fault::StopAtDirectorySync, 0));
        drive.operation(())?;
        drive.sync_fails()?;
        drive.unsynced_names.clear();
        drive.durable_names = drive.names.clone();
        Ok(())
    }

    fn space(&self) -> io::Result<Space> {
        let drive = self.0.lock();
        Ok(Space { total: drive.capacity, available: drive.capacity.saturating_sub(drive.used()) })
    }

    fn lock(&self) -> io::Result<Option<Box<dyn File>>> {
        Ok(Some(self.handle(0, false)))
    }
}

struct Handle {
    disk: SimulatedDisk,
    inode: usize,
    aligned: bool,
}

impl File for Handle {
    fn len(&self) -> io::Result<u64> {
        Ok(self.disk.0.lock().inodes[self.inode].current.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let drive = self.disk.0.lock();
        let (file, range) =
            (&drive.inodes[self.inode], offset as usize..offset as usize + buffer.len());
        if file.unreadable.is_some_and(|byte| range.contains(&byte)) {
            return Err(io::Error::other("the sector is bad"));
        }
        buffer.copy_from_slice(file.current.get(range).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let misalignment = (bytes.as_ptr().addr() | bytes.len() | offset as usize) % BLOCK;
        assert!(!self.aligned || misalignment == 0, "a direct write is not aligned");
        let mut drive = self.disk.0.lock();
        drive.operation((self.inode, offset))?;
        drive.write(self.inode, bytes, offset as usize)
    }

    fn sync(&self) -> io::Result<()> {
        let mut drive = self.disk.0.lock();
        drive.operation(self.inode)?;
        let result = drive.sync_fails();
        let file = &mut drive.inodes[self.inode];
        file.persist(file.current.len(), 0, || result.is_ok());
        result
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut drive = self.disk.0.lock();
        drive.operation((self.inode, len))?;
        drive.inodes[self.inode].current.truncate(len as usize);
        Ok(())
    }

    fn allocate(&self, len: u64) -> io::Result<()> {
        self.write_at(&vec![0; len as usize], 0)
    }
}
