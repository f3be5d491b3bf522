//! The commands that talk to a gateway.

mod connecting;
mod lines;
mod managing;
mod receiving;
mod relay;
mod run;
mod sending;
mod working;

use run::Cli;

/// `count` numbered lines of about `size` bytes each.
fn numbered(count: usize, size: usize) -> String {
    let padding = "é".repeat(size / 2);
    (1..=count).map(|n| format!("{{\"n\":{n},\"text\":\"{padding}\\n\"}}\n")).collect()
}
