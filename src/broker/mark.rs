//! In a cluster, receipts, cursors and inbox ids end in a mark that names their gateway.

/// Starts a mark. No broker uses it in a receipt or an inbox's id.
pub const START: char = '.';

/// The text itself, and its mark, which may be empty.
pub fn split(text: &str) -> (&str, &str) {
    text.split_at(text.find(START).unwrap_or(text.len()))
}
