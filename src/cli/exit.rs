//! Exit codes. Every one stands here.

use std::error::Error;
use std::io;
use std::process::ExitCode;

use super::{Fatal, terminal};
use crate::client;
use crate::error::Kind;

pub const HELP: &str = "\
Exit codes:
    0  done
    1  failed here, as on a file or a command
    2  wrong arguments
    3  no message or reply came in time
    4  the gateway is unreachable or busy; safe to try again
    5  the token is missing, wrong or not enough
    6  the gateway refused
    7  it may or may not have happened
  130  stopped by a signal before it was done
  141  standard output was closed";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    Nothing = 3,
    Unavailable = 4,
    Denied = 5,
    Refused = 6,
    Doubtful = 7,
    Stopped = 130,
    ClosedOutput = 141,
}

#[derive(Debug, thiserror::Error)]
#[error("{text}")]
struct Failure {
    exit: Exit,
    text: String,
}

impl Exit {
    pub fn because(self, text: impl Into<String>) -> Fatal {
        Box::new(Failure { exit: self, text: text.into() })
    }

    /// For an outcome that the command has already shown.
    pub fn silently(self) -> Fatal {
        self.because("")
    }

    pub fn of(error: &(dyn Error + 'static)) -> Self {
        if let Some(failure) = error.downcast_ref::<Failure>() {
            return failure.exit;
        }
        match (error.downcast_ref::<client::Error>(), error.downcast_ref::<io::Error>()) {
            (Some(client::Error::Invalid(_)), _) => Self::Usage,
            (Some(error), _) if error.is(Kind::ReplyTimeout) => Self::Nothing,
            (Some(error), _) if error.is_doubtful() => Self::Doubtful,
            (Some(error), _) if error.is_transient() => Self::Unavailable,
            (Some(error), _) if matches!(error.status(), Some(401 | 403)) => Self::Denied,
            (Some(_), _) => Self::Refused,
            (_, Some(error)) if error.kind() == io::ErrorKind::BrokenPipe => Self::ClosedOutput,
            _ => Self::Failed,
        }
    }
}

/// Says what went wrong, unless the reader of a pipe has only seen enough.
pub fn report(error: &(dyn Error + 'static)) -> ExitCode {
    let (exit, text) = (Exit::of(error), error.to_string());
    if exit != Exit::ClosedOutput && !text.is_empty() {
        terminal::say(format_args!("error: {text}"));
    }
    ExitCode::from(exit as u8)
}
