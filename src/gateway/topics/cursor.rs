//! A place in a topic, and its text.

use std::fmt;
use std::str::FromStr;

use crate::broker::mark;
use crate::error::{Error, Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// Random, so that no other topic's window, and none after a restart, takes it for its own.
    pub(super) window: u64,
    /// How many of the window's messages lie before it.
    pub(super) position: u64,
    /// Only written. By the time a cursor is read, it has found its gateway.
    pub(super) mark: &'static str,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}{}", self.window, self.position, self.mark)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |(window, position): (&str, &str)| {
            let window = u64::from_str_radix(window, 16).ok()?;
            Some(Self { window, position: position.parse().ok()?, mark: "" })
        };
        mark::split(text).0.split_once('-').and_then(read).ok_or_else(|| {
            Kind::BadOption.because(format!(
                "after: {text:?} is not a cursor; give the JMS-Cursor of an earlier answer"
            ))
        })
    }
}
