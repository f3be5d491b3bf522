//! Messages as they are printed, and how many of them have been.

use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio_util::sync::CancellationToken;

use crate::cli::terminal::Format;
use crate::cli::{Fatal, terminal};
use crate::client::{Envelope, Page};

/// About what one write takes, so that a stop is noticed between messages.
const WRITE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Layout {
    /// The body's bytes and nothing else.
    Exact,
    Lines,
    /// Lines that a terminal will only show.
    Inert,
    Json,
}

impl Layout {
    pub fn new(format: Format, single: bool) -> Self {
        match (format.json, io::stdout().is_terminal(), single) {
            (true, ..) => Self::Json,
            (_, true, _) => Self::Inert,
            (.., true) => Self::Exact,
            _ => Self::Lines,
        }
    }

    pub fn push(self, out: &mut Vec<u8>, message: &Envelope<'_>) -> Result<(), Fatal> {
        static WARNING: Once = Once::new();
        match self {
            Self::Json => terminal::push_json(out, message)?,
            Self::Exact => out.extend_from_slice(&message.bytes()?),
            Self::Inert => {
                let body = message.bytes()?;
                let text = String::from_utf8_lossy(&body).replace("\r\n", "\n");
                let text = text.strip_suffix('\n').unwrap_or(&text);
                writeln!(out, "{}", terminal::inert(text, &['\n', '\t']))?;
            }
            Self::Lines => {
                let body = message.bytes()?;
                if memchr::memchr(b'\n', &body).is_some() {
                    let text =
                        "warning: a body has several lines; --json keeps each message to one";
                    WARNING.call_once(|| terminal::say(text));
                }
                out.extend_from_slice(&body);
                out.push(b'\n');
            }
        }
        Ok(())
    }
}

/// A page, ready to be written.
pub struct Printout {
    bytes: Vec<u8>,
    /// Where each message ends in `bytes`.
    ends: Vec<usize>,
    /// One for each message, or none if they are not leased.
    pub receipts: Vec<String>,
    written: AtomicUsize,
}

impl Printout {
    pub fn of(page: &Page, layout: Layout) -> Result<Self, Fatal> {
        let messages = page.parse()?.messages;
        let mut bytes = Vec::with_capacity(page.size());
        let ends = messages.iter().map(|one| layout.push(&mut bytes, one).map(|()| bytes.len()));
        let ends = ends.collect::<Result<_, _>>()?;
        let receipts = messages.iter().filter_map(Envelope::receipt).collect();
        Ok(Self { bytes, ends, receipts, written: AtomicUsize::new(0) })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// How many messages have been written whole. It can be asked while a write is blocked.
    pub fn written(&self) -> usize {
        self.written.load(Relaxed)
    }

    pub fn write(&self, output: &mut impl Write, stop: &CancellationToken) -> io::Result<()> {
        let ending_by = |offset| self.ends.partition_point(|&end| end <= offset);
        let mut offset = 0;
        while self.written() < self.len() && !stop.is_cancelled() {
            let end = self.ends.get(ending_by(offset + WRITE_BYTES)).copied();
            let mut rest = self.bytes.get(offset..end.unwrap_or(self.bytes.len())).unwrap_or(&[]);
            while !rest.is_empty() {
                let taken = match output.write(rest) {
                    Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
                    taken => taken?,
                };
                rest = rest.get(taken..).unwrap_or(&[]);
                offset += taken;
                self.written.store(ending_by(offset), Relaxed);
            }
            // An empty body needs no write.
            self.written.store(ending_by(offset), Relaxed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_messages_count_as_written() {
        for (room, expected) in [(0, 0), (2, 0), (3, 1), (4, 2), (6, 2), (7, 3)] {
            let (bytes, ends) = (b"ab\n\ncd\n".to_vec(), vec![3, 4, 7]);
            let printout = Printout { bytes, ends, receipts: Vec::new(), written: 0.into() };
            let outcome = printout.write(&mut &mut vec![0; room][..], &CancellationToken::new());
            assert_eq!((printout.written(), outcome.is_ok()), (expected, room == 7));
        }
    }
}
