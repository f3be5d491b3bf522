//! The ways in which each server is run. Which is fastest depends on the machine and the row.

use std::fmt;

use crate::machine::cores;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Gateway,
    Webdis,
    Queued,
    Nchan,
    Ceiling,
}

#[derive(Clone, Copy)]
pub enum Setup {
    Gateway,
    /// `pool` is each thread's connections to Redis: few suit small messages, and more suit large.
    Webdis {
        threads: usize,
        pool: usize,
    },
    /// It gathers writes for `delay_micros` before a sync. Its default, 10 ms, is far slower.
    Queued {
        threads: usize,
        delay_micros: u32,
    },
    Nchan {
        workers: usize,
    },
    Ceiling {
        threads: usize,
    },
}

impl Kind {
    pub fn setups(self) -> Vec<Setup> {
        let with_threads = |threads| match self {
            Self::Gateway => vec![Setup::Gateway],
            Self::Webdis => [1, 8].map(|pool| Setup::Webdis { threads, pool }).into(),
            Self::Queued => {
                [0, 500].map(|delay_micros| Setup::Queued { threads, delay_micros }).into()
            }
            Self::Nchan => vec![Setup::Nchan { workers: threads }],
            Self::Ceiling => vec![Setup::Ceiling { threads }],
        };
        [1, cores()].into_iter().flat_map(with_threads).collect()
    }
}

impl Setup {
    pub fn kind(self) -> Kind {
        match self {
            Self::Gateway => Kind::Gateway,
            Self::Webdis { .. } => Kind::Webdis,
            Self::Queued { .. } => Kind::Queued,
            Self::Nchan { .. } => Kind::Nchan,
            Self::Ceiling { .. } => Kind::Ceiling,
        }
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gateway => write!(out, "jmsgate"),
            Self::Webdis { threads, pool } => {
                write!(out, "Webdis (threads {threads}, pool {pool})")
            }
            Self::Queued { threads, delay_micros } => {
                write!(out, "queued (threads {threads}, delay {delay_micros} µs)")
            }
            Self::Nchan { workers } => write!(out, "Nchan (workers {workers})"),
            Self::Ceiling { threads } => write!(out, "do-nothing axum (threads {threads})"),
        }
    }
}
