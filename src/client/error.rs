//! How a call fails, and what that says about whether it took effect.

use std::time::Duration;

use crate::error::Kind;
use crate::wire::problem::{Problem, status_and_code};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No text here holds a token, a receipt or a key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No request could be made of what was given.
    #[error("{0}")]
    Invalid(String),
    /// No connection was made, so nothing happened.
    #[error("cannot reach {url}: {cause}; check the URL, and that the gateway is running")]
    Unreachable { url: String, cause: String },
    /// The request may have arrived, but its answer did not.
    #[error("the connection failed before the answer came: {0}")]
    Interrupted(String),
    #[error("{} ({})", problem.detail, problem.code)]
    Problem { problem: Box<Problem>, retry_after: Option<Duration> },
    /// As from a proxy, or another server.
    #[error("the answer, with status {0}, is not a gateway's; check the URL and any proxy")]
    Foreign(u16),
}

impl Error {
    pub fn is(&self, kind: Kind) -> bool {
        matches!(self, Self::Problem { problem, .. } if problem.code == status_and_code(kind).1)
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Problem { problem, .. } => Some(problem.status),
            Self::Foreign(status) => Some(*status),
            _ => None,
        }
    }

    /// Nothing happened, and the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::Foreign(429) => true,
            Self::Problem { problem, .. } => matches!(problem.status, 429 | 503 | 507),
            _ => false,
        }
    }

    /// The request may or may not have taken effect.
    pub fn is_doubtful(&self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::Foreign(500..)) || self.is(Kind::OutcomeUnknown)
    }
}

/// The innermost cause. Those around it only say which layer passed it on.
pub(super) fn causes(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().unwrap_or(error).to_string()
}
