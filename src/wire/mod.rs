//! What clients read and write: options, envelopes, descriptions and problem documents.

pub mod activemq;
pub mod content;
pub mod documents;
mod draft;
pub mod entries;
pub mod envelope;
pub mod events;
mod head;
pub mod headers;
mod json;
mod limits;
pub mod options;
pub mod problem;
mod properties;
mod settlement;
mod submission;

pub use draft::Draft;
pub use head::{Head, traceparent};
pub use limits::{Bound, Limits};
pub use settlement::Settlement;
pub use submission::{Submission, read_acks, read_receipts};

use crate::error::Error;

/// Says where in a request an error was found.
fn within(place: impl std::fmt::Display, error: Error) -> Error {
    error.kind.because(format!("{place}: {error}"))
}

/// The remedy for a name that is not one of `known`.
fn suggest<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> String {
    let unknown = unknown.chars().take(64).collect::<String>().to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&unknown, &name.to_lowercase());
    match known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("the nearest known one is {nearest:?}"),
        None => "none is expected here, so leave it out".to_owned(),
    }
}
