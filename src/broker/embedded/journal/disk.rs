//! The few file operations that the journal needs, as traits so that a test can supply the disk.

use std::fs::{self, DirBuilder, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The alignment of direct writes: of their memory, their offset and their length.
pub const BLOCK: usize = 4096;

pub trait File: Send + Sync {
    fn len(&self) -> io::Result<u64>;
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// As `read_at`, if the system has the bytes in memory and can say so.
    fn read_without_waiting(&self, _buffer: &mut [u8], _offset: u64) -> bool {
        false
    }
    /// Asks the system to fetch some bytes in the background.
    fn prefetch(&self, _offset: u64, _len: u64) {}
    /// Asks the system to read no more than it is asked for, since a sync waits for such reads.
    fn forgo_read_ahead(&self) {}
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    /// Makes the file's bytes and length durable, but not its name.
    fn sync(&self) -> io::Result<()>;
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Takes `len` bytes of the disk for the file.
    fn allocate(&self, len: u64) -> io::Result<()>;
}

/// One directory.
pub trait Disk: Send + Sync {
    fn list(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str) -> io::Result<Box<dyn File>>;
    /// As `open`, for reads that are aligned to [`BLOCK`] and need not be cached.
    fn open_aligned(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.open(name)
    }
    fn open_to_overwrite(&self, name: &str) -> io::Result<Box<dyn File>>;
    /// Makes an empty file, in place of any that has the name. If `aligned`, every write to it
    /// will be aligned to [`BLOCK`].
    fn create(&self, name: &str, aligned: bool) -> io::Result<Box<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes the directory's names durable.
    fn sync(&self) -> io::Result<()>;
    fn space(&self) -> io::Result<Space>;
    /// Keeps other processes out for as long as the result is held. `None` if one is in.
    fn lock(&self) -> io::Result<Option<Box<dyn File>>>;
}

/// In bytes.
pub struct Space {
    pub total: u64,
    pub available: u64,
}

/// A real directory, whose files are private to their owner.
pub struct Directory {
    path: PathBuf,
    /// Kept open, so that the directory can be synced when the process has no descriptor to spare.
    handle: fs::File,
    direct_io: bool,
}

impl Directory {
    /// Creates the directory if it is new.
    pub fn open(path: &Path, direct_io: bool) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        for parent in path.ancestors().skip(1).take(missing) {
            fs::File::open(parent)?.sync_all()?;
        }
        Ok(Self { handle: fs::File::open(&path)?, path, direct_io })
    }

    fn open_to_write(&self, name: &str, truncate: bool) -> io::Result<fs::File> {
        OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(truncate)
            .mode(0o600)
            .open(self.path.join(name))
    }
}

/// Bypassing the page cache saves a copy and a trip through writeback on every sync. Where the
/// system or the file system refuses, ordinary writes are just as durable.
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
fn try_direct_io(file: &fs::File) {
    let _ = rustix::fs::fcntl_setfl(file, rustix::fs::OFlags::DIRECT);
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
fn try_direct_io(_: &fs::File) {}

impl Disk for Directory {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(fs::File::open(self.path.join(name))?))
    }

    fn open_aligned(&self, name: &str) -> io::Result<Box<dyn File>> {
        let file = fs::File::open(self.path.join(name))?;
        if self.direct_io {
            try_direct_io(&file);
        }
        Ok(Box::new(file))
    }

    fn open_to_overwrite(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(self.open_to_write(name, false)?))
    }

    fn create(&self, name: &str, aligned: bool) -> io::Result<Box<dyn File>> {
        let file = self.open_to_write(name, true)?;
        if aligned && self.direct_io {
            try_direct_io(&file);
        }
        Ok(Box::new(file))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    fn space(&self) -> io::Result<Space> {
        let stats = rustix::fs::fstatvfs(&self.handle)?;
        let bytes = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
        Ok(Space { total: bytes(stats.f_blocks), available: bytes(stats.f_bavail) })
    }

    fn lock(&self) -> io::Result<Option<Box<dyn File>>> {
        let file = self.open_to_write("lock", false)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl File for fs::File {
    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    #[cfg(target_os = "linux")]
    fn read_without_waiting(&self, buffer: &mut [u8], offset: u64) -> bool {
        let (len, flags) = (buffer.len(), rustix::io::ReadWriteFlags::NOWAIT);
        rustix::io::preadv2(self, &mut [io::IoSliceMut::new(buffer)], offset, flags) == Ok(len)
    }

    #[cfg(target_os = "linux")]
    fn prefetch(&self, offset: u64, len: u64) {
        if let len @ Some(_) = std::num::NonZeroU64::new(len) {
            let _ = rustix::fs::fadvise(self, offset, len, rustix::fs::Advice::WillNeed);
        }
    }

    #[cfg(target_os = "linux")]
    fn forgo_read_ahead(&self) {
        let _ = rustix::fs::fadvise(self, 0, None, rustix::fs::Advice::Random);
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn allocate(&self, len: u64) -> io::Result<()> {
        use rustix::io::Errno;
        match rustix::fs::fallocate(self, rustix::fs::FallocateFlags::empty(), 0, len) {
            Err(Errno::OPNOTSUPP | Errno::INVAL) => {
                io::copy(&mut io::Read::take(io::repeat(0), len), &mut &*self).map(drop)
            }
            other => Ok(other?),
        }
    }
}

/// Reads `len` bytes.
pub fn read(file: &dyn File, offset: u64, len: usize) -> io::Result<bytes::Bytes> {
    let mut buffer = vec![0; len];
    file.read_at(&mut buffer, offset)?;
    Ok(buffer.into())
}

/// An empty buffer whose end is aligned in memory, and which can take `capacity` more bytes
/// without moving.
pub fn aligned_buffer(capacity: usize) -> Vec<u8> {
    let mut buffer = Vec::<u8>::with_capacity(capacity.next_multiple_of(BLOCK) + BLOCK);
    buffer.resize(buffer.as_ptr().addr().wrapping_neg() % BLOCK, 0);
    buffer
}

/// Reads `len` bytes by way of the whole blocks that hold them.
pub fn read_aligned(file: &dyn File, offset: u64, len: usize) -> io::Result<bytes::Bytes> {
    let skipped = (offset % BLOCK as u64) as usize;
    let blocks_len = (skipped + len).next_multiple_of(BLOCK);
    let mut buffer = aligned_buffer(blocks_len);
    let start = buffer.len();
    buffer.resize(start + blocks_len, 0);
    file.read_at(&mut buffer[start..], offset - skipped as u64)?;
    Ok(bytes::Bytes::from(buffer).slice(start + skipped..start + skipped + len))
}
