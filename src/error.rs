//! The one error type: a kind to match on, and a sentence for the person who has to act on it.

/// The result of anything that a client asked for.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. `wire::problem` gives each kind its status and stable code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    BadOption,
    BadName,
    BadBody,
    /// `position` counts the selector's characters from 0.
    BadSelector {
        position: usize,
    },
    Unauthenticated,
    Forbidden,
    OriginNotAllowed,
    HostNotAllowed,
    NotFound,
    MethodNotAllowed,
    Conflict,
    UnsupportedMediaType,
    IdempotencyMismatch,
    LeaseLost,
    InboxGone,
    CursorExpired,
    TooLarge,
    /// `seconds` is how long it is until the next request would pass.
    RateLimited {
        seconds: u64,
    },
    DestinationFull,
    LimitReached,
    UnsupportedByBroker,
    /// The change may or may not have been stored.
    OutcomeUnknown,
    BrokerUnavailable,
    ShuttingDown,
    StorageFull,
    ReplyTimeout,
}

impl Kind {
    /// An error of this kind. `detail` names the cause and the remedy.
    pub fn because(self, detail: impl Into<String>) -> Error {
        Error { kind: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub kind: Kind,
    pub detail: String,
}

impl Error {
    pub(crate) fn stopping() -> Self {
        Kind::ShuttingDown.because("the gateway is stopping; try again shortly")
    }
}
