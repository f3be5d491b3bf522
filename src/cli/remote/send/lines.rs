//! Cuts input of any size into runs of whole lines.

use std::io::{self, Read};
use std::mem::replace;
use std::thread;

use bytes::{Bytes, BytesMut};
use memchr::{memchr_iter, memrchr};
use tokio::sync::mpsc;

use crate::wire::Limits;

/// Enough that the wait for a sync is a small part of each request.
const RUN_BYTES: usize = 4 << 20;
const PIECE_BYTES: usize = 256 << 10;

/// Whole lines, with their endings. Empty ones count.
#[derive(Clone)]
pub struct Lines {
    /// The number of the first, from 1.
    pub first: u64,
    pub count: usize,
    pub bytes: Bytes,
}

impl Lines {
    /// The number of the line after the last.
    pub fn end(&self) -> u64 {
        self.first + self.count as u64
    }

    /// The first `count` of them, and the rest.
    pub fn split(&self, count: usize) -> (Self, Self) {
        let count = count.min(self.count);
        let at = match count.checked_sub(1) {
            None => Some(0),
            Some(_) if count == self.count => None,
            Some(last) => memchr_iter(b'\n', &self.bytes).nth(last).map(|end| end + 1),
        };
        let mut bytes = self.bytes.clone();
        let front =
            Self { first: self.first, count, bytes: bytes.split_to(at.unwrap_or(bytes.len())) };
        let rest = Self { first: front.end(), count: self.count - count, bytes };
        (front, rest)
    }

    /// Each with its number, and without its line feed.
    fn each(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let ends = memchr_iter(b'\n', &self.bytes).chain([self.bytes.len()]);
        let lines = ends.scan(0, |start, end| self.bytes.get(replace(start, end + 1)..end));
        (self.first..).zip(lines)
    }

    /// The number and the text of the first that is not blank.
    pub fn first_text(&self) -> Option<(u64, &[u8])> {
        self.each().map(|(number, line)| (number, text(line))).find(|(_, text)| !text.is_empty())
    }

    /// What makes the gateway store one message for each line that is not blank.
    pub fn body(&self) -> Bytes {
        // The gateway leaves out only lines that are empty.
        let is_spaces = |line: &[u8]| !matches!(line, b"" | b"\r") && text(line).is_empty();
        let lines = || self.each().map(|(_, line)| line);
        let body = match lines().any(is_spaces) {
            true => Vec::from_iter(lines().filter(|line| !is_spaces(line))).join(&b'\n').into(),
            false => self.bytes.clone(),
        };
        // It looks for a byte order mark at the start of each body, but only the start of the
        // input has one. An empty line keeps it from taking a later line's bytes for one.
        match encoding_rs::Encoding::for_bom(&body) {
            Some(_) if self.first > 1 => [b"\n", &*body].concat().into(),
            _ => body,
        }
    }
}

fn text(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// Reads ahead on a thread of its own.
pub struct Reader {
    pieces: mpsc::Receiver<io::Result<Vec<u8>>>,
    buffer: BytesMut,
    next_line: u64,
}

impl Reader {
    pub fn start(mut input: impl Read + Send + 'static) -> Self {
        let (sender, pieces) = mpsc::channel(RUN_BYTES / PIECE_BYTES);
        thread::spawn(move || {
            loop {
                let mut piece = vec![0; PIECE_BYTES];
                let read = match input.read(&mut piece) {
                    Ok(0) => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read,
                };
                piece.truncate(*read.as_ref().unwrap_or(&0));
                if sender.blocking_send(read.map(|_| piece)).is_err() {
                    break;
                }
            }
        });
        Self { pieces, buffer: BytesMut::new(), next_line: 1 }
    }

    /// Waits only until there is one line, so a slow writer's lines are not held back.
    pub async fn next(&mut self) -> io::Result<Option<Lines>> {
        let (mut whole, mut count) = (0, 0);
        while count == 0 || whole < RUN_BYTES && !self.pieces.is_empty() {
            let Some(piece) = self.pieces.recv().await.transpose()? else {
                return self.last_line();
            };
            if let Some(end) = memrchr(b'\n', &piece) {
                whole = self.buffer.len() + end + 1;
                count += memchr_iter(b'\n', &piece).count();
            } else if self.buffer.len() - whole > Limits::default().batch_bytes {
                let line = self.next_line + count as u64;
                return Err(io::Error::other(format!("line {line} is over 64 MiB long")));
            }
            self.buffer.extend_from_slice(&piece);
            // The request in flight shares this thread.
            tokio::task::yield_now().await;
        }
        Ok(Some(self.cut(whole, count)))
    }

    fn last_line(&mut self) -> io::Result<Option<Lines>> {
        if self.next_line == 1 && self.buffer.trim_ascii().contains(&b'\r') {
            return Err(io::Error::other("its lines end in CR alone; save it with LF or CRLF"));
        }
        Ok((!self.buffer.is_empty()).then(|| self.cut(self.buffer.len(), 1)))
    }

    fn cut(&mut self, length: usize, count: usize) -> Lines {
        let bytes = self.buffer.split_to(length).freeze();
        // Room for all of the next run at once, where this one suggests that it will be full.
        self.buffer.reserve(length.min(RUN_BYTES) + 2 * PIECE_BYTES);
        let lines = Lines { first: self.next_line, count, bytes };
        self.next_line = lines.end();
        lines
    }
}
