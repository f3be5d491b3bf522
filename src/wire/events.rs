//! Server-Sent Events. JSON as we write it holds no line break, so each event has one `data` line.

use std::fmt::Display;

use super::documents;
use super::envelope::Envelope;
use super::problem::Problem;
use crate::error::Error;

pub const CONTENT_TYPE: &str = "text/event-stream";
pub const HEARTBEAT: &[u8] = b": heartbeat\n\n";

/// One event for each envelope. Its id is the envelope's cursor, if it has one.
pub fn of_messages<'a>(envelopes: impl Iterator<Item = Envelope<'a>>) -> Vec<u8> {
    envelopes.fold(Vec::new(), |mut out, envelope| {
        if let Some(cursor) = envelope.cursor {
            out.extend_from_slice(format!("id: {cursor}\n").as_bytes());
        }
        out.extend_from_slice(b"data: ");
        let mut out = envelope.append_to(out);
        out.extend_from_slice(b"\n\n");
        out
    })
}

/// Sets where a client resumes, and shows it no event.
pub fn of_id(id: impl Display) -> Vec<u8> {
    format!("id: {id}\n\n").into()
}

/// The id is part of the event, so a client can't move past the gap without being told of it.
pub fn of_gap(id: impl Display, gap: Error) -> Vec<u8> {
    with_problem(&format!("id: {id}\nevent: gap"), gap)
}

/// Says why a stream is about to end.
pub fn of_problem(error: Error) -> Vec<u8> {
    with_problem("event: problem", error)
}

fn with_problem(fields: &str, error: Error) -> Vec<u8> {
    [fields.as_bytes(), b"\ndata: ", &documents::write(&Problem::from(error)), b"\n\n"].concat()
}
