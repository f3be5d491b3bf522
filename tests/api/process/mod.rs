//! What concerns the process itself, or only the embedded broker.

mod backups;
mod budgets;
mod configuration;
mod crashes;
mod damage;
mod disk;
mod ledger;
mod limits;
mod long_jobs;
mod monitoring;
mod restarts;
mod shutdown;

/// Small enough that a test fills and frees many segments.
const SMALL_SEGMENTS: &str = "[storage]\nsegment-size = '64KiB'\n";
