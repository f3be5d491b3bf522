//! What people read. Text from a gateway may have been written by anybody, so on its way here it
//! loses the characters that a terminal would take as orders.

use std::fmt::Display;
use std::io::{self, Write};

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
    if json.is_ascii() && !json.contains('\u{7f}') {
        out.extend_from_slice(json.as_bytes());
    } else {
        for c in json.chars() {
            match is_order(c) {
                true => write!(out, "\\u{:04x}", u32::from(c))?,
                false => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
    }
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
    /// Prints a line on standard output, in one form or the other.
    pub fn print(self, json: &impl Serialize, text: impl Display) -> io::Result<()> {
        let mut line = Vec::new();
        match self.json {
            true => push_json(&mut line, json)?,
            false => writeln!(line, "{}", inert(&text.to_string(), &[]))?,
        }
        io::stdout().write_all(&line)
    }
}
