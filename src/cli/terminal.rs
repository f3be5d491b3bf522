//! What people read. Text from a gateway may have been written by anybody, so on its way here it
//! loses the characters that a terminal would take as orders.

use std::fmt::Display;
use std::io::{self, Write};

use memchr::memchr3_iter;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;

/// Controls, and the marks that reorder the text around them.
fn is_order(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with each order spelled out, but for those in `kept`.
pub fn inert(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match is_order(c) && !kept.contains(&c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// A line on standard error. If that is closed, the work goes on.
pub fn say(text: impl Display) {
    let line = inert(&text.to_string(), &['\n']) + "\n";
    io::stderr().write_all(line.as_bytes()).ok();
}

/// Adds a line of JSON. JSON itself escapes only the first 32 controls.
pub fn push_json(out: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)?;
    let mut copied = 0;
    // Each of the other orders starts with one of these bytes.
    for at in memchr3_iter(0x7f, 0xc2, 0xe2, json.as_bytes()) {
        if let Some(order) = json[at..].chars().next().filter(|&c| is_order(c)) {
            write!(out, "{}\\u{:04x}", &json[copied..at], u32::from(order))?;
            copied = at + order.len_utf8();
        }
    }
    out.extend_from_slice(&json.as_bytes()[copied..]);
    out.push(b'\n');
    Ok(())
}

/// Chooses between text for people and JSON.
#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON, one object a line
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Adds a line, in one form or the other.
    pub fn push(
        self,
        out: &mut Vec<u8>,
        json: &impl Serialize,
        text: impl Display,
    ) -> io::Result<()> {
        match self.json {
            true => push_json(out, json),
            false => writeln!(out, "{}", inert(&text.to_string(), &[])),
        }
    }

    pub fn print(self, json: &impl Serialize, text: impl Display) -> io::Result<()> {
        let mut line = Vec::new();
        self.push(&mut line, json, text)?;
        print(&line)
    }

    /// A table's heading is not data, so it goes to standard error.
    pub fn head(self, heading: &str) {
        if !self.json {
            say(heading);
        }
    }
}

/// Writes to standard output, and flushes it.
pub fn print(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout();
    let written = out.write_all(bytes).and_then(|()| out.flush());
    written.map_err(|error| io::Error::new(error.kind(), format!("cannot print: {error}")))
}

/// Whether standard output is a pipe that nobody reads any more.
pub fn output_is_closed() -> bool {
    let output = io::stdout();
    let mut polled = [PollFd::new(&output, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_escapes_every_order_and_nothing_else() {
        let text: String = ('\0'..'\u{3000}').collect();
        let mut out = Vec::new();
        push_json(&mut out, &text).unwrap();
        let line = str::from_utf8(&out).unwrap().strip_suffix('\n').unwrap();
        assert!(!line.contains(is_order) && line.contains("¡¢") && line.contains('€'));
        assert_eq!(serde_json::from_str::<String>(line).unwrap(), text);
    }
}
