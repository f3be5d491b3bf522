//! What the figures were measured on.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};

use crate::Bench;
use crate::process::{peer, proc_field, proc_number};
use crate::rounds::median;

pub const MIB: f64 = (1 << 20) as f64;
const SECTOR: usize = 4096;
const BLOCK: usize = 4 << 20;

#[cfg(target_os = "linux")]
const DIRECT: OFlags = OFlags::DIRECT;
/// Keeps `--all-targets` building on systems where the benchmark cannot run.
#[cfg(not(target_os = "linux"))]
const DIRECT: OFlags = OFlags::empty();

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[derive(Clone)]
pub struct Disk {
    /// To overwrite one sector and `fdatasync` it.
    pub sync_seconds: f64,
    /// Large direct writes to a preallocated file, each synced.
    pub bytes_a_second: f64,
}

impl Disk {
    pub fn measure(directory: &Path, smoke: bool) -> Result<Self> {
        let blocks = if smoke { 2 } else { 256 };
        let path = directory.join("disk-probe");
        let flags = OFlags::WRONLY | OFlags::CREATE | DIRECT;
        let file = rustix::fs::open(&path, flags, Mode::RUSR | Mode::WUSR)
            .map(File::from)
            .context("target/ must be on a real disk, one that takes direct writes")?;
        rustix::fs::fallocate(
            &file,
            rustix::fs::FallocateFlags::empty(),
            0,
            (blocks * BLOCK) as u64,
        )?;

        let mut noise = vec![0; BLOCK + SECTOR];
        fastrand::fill(&mut noise);
        let aligned = &noise[noise.as_ptr().align_offset(SECTOR)..];
        let median_write = |size: usize| -> Result<f64> {
            rustix::fs::sync();
            let times = (0..blocks).map(|index| {
                let start = Instant::now();
                file.write_all_at(&aligned[..size], (index * size) as u64)?;
                file.sync_data()?;
                Ok(start.elapsed().as_secs_f64())
            });
            Ok(median(times.collect::<Result<_>>()?))
        };
        let bytes_a_second = BLOCK as f64 / median_write(BLOCK)?;
        let sync_seconds = median_write(SECTOR)?;
        std::fs::remove_file(path)?;
        Ok(Self { sync_seconds, bytes_a_second })
    }
}

/// The list that stands above the table.
pub fn describe(bench: &Bench) -> Result<String> {
    let processor = proc_field("/proc/cpuinfo", "model name");
    let file_system =
        output(Command::new("findmnt").args(["-no", "FSTYPE", "-T"]).arg(&bench.scratch));
    let versions = [
        ("jmsgate", version(Ok(Command::new(&bench.jmsgate)), &["--version"])),
        ("Webdis", package_version("webdis")),
        ("Redis", version(peer("redis-server"), &["--version"])),
        ("queued", version(peer("queued"), &["--version"])),
        ("nginx", version(peer("nginx"), &["-v"])),
        ("Nchan", package_version("libnginx-mod-nchan")),
        ("wrk", version(peer("wrk"), &["--version"])),
    ]
    .map(|(name, version)| format!("{name} {}", version.as_deref().unwrap_or("unknown")));
    Ok(format!(
        "- Machine: {} cores of {}, {:.0} GiB, Linux {}. The load generator shares the cores.\n\
         - Disk: {}; a 4 KiB write and `fdatasync` take {:.3} ms; direct writes reach {:.0} MiB/s.\n\
         - Versions: {}.\n\
         - Method: the median of {} × {:?}, servers taking turns, on loopback. Each peer runs in \
         the setup that won a short heat on that row; the gateway has its defaults.{}\n",
        cores(),
        processor.as_deref().unwrap_or(std::env::consts::ARCH),
        proc_number("/proc/meminfo", "MemTotal")? / MIB,
        std::fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        file_system.as_deref().unwrap_or("unknown file system").trim(),
        bench.disk.sync_seconds * 1e3,
        bench.disk.bytes_a_second / MIB,
        versions.join(", "),
        bench.rounds,
        bench.duration,
        if bench.smoke { "\n- **A smoke run: the figures mean nothing.**" } else { "" },
    ))
}

fn output(command: &mut Command) -> Option<String> {
    let output = command.output().ok()?;
    String::from_utf8([output.stdout, output.stderr].concat()).ok()
}

/// The first dotted number that the program prints.
fn version(program: Result<Command>, arguments: &[&str]) -> Option<String> {
    output(program.ok()?.args(arguments))?
        .split(|character: char| !character.is_ascii_digit() && character != '.')
        .find(|word| word.trim_matches('.').contains('.'))
        .map(str::to_owned)
}

/// For peers that cannot print their own.
fn package_version(package: &str) -> Option<String> {
    version(peer("dpkg-query"), &["--show", package])
}
