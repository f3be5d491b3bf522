//! Sessions and links, on fe2o3-amqp's transport and frames.
//!
//! The crate's own links hide three things that the gateway's promises rest on: the end of a
//! drain (a receive that does not wait), the broker's answer to an acknowledgement, and the bytes
//! of a message that it cannot decode.

mod connection;
mod credit;
mod dial;
mod endpoints;
mod link;
mod link_state;
mod session;

pub use connection::Connection;
pub use credit::{Credit, Lapse};
pub use dial::Dialer;
pub use endpoints::Place;
pub use link::{Arrival, Event, Events, Link, Terminus};

use fe2o3_amqp::types::definitions::{self, AmqpError, ErrorCondition, LinkError};

use crate::error::{Error, Kind};

/// How long the broker may take over anything that it should answer at once.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

pub fn unavailable(why: impl std::fmt::Display) -> Error {
    Kind::BrokerUnavailable.because(format!("{why}; try again shortly"))
}

pub fn outcome_unknown(why: impl std::fmt::Display) -> Error {
    Kind::OutcomeUnknown
        .because(format!("{why}, so this may or may not have been done; check before a retry"))
}

/// The broker's reason for refusing or ending something.
pub fn refusal(error: Option<definitions::Error>) -> Error {
    let Some(error) = error else { return unavailable("the broker hung up and gave no reason") };
    let kind = match &error.condition {
        ErrorCondition::AmqpError(AmqpError::NotFound | AmqpError::ResourceDeleted) => {
            Kind::NotFound
        }
        ErrorCondition::AmqpError(AmqpError::UnauthorizedAccess) => Kind::Forbidden,
        ErrorCondition::AmqpError(AmqpError::ResourceLimitExceeded) => Kind::DestinationFull,
        ErrorCondition::AmqpError(AmqpError::InvalidField | AmqpError::NotImplemented) => {
            Kind::UnsupportedByBroker
        }
        ErrorCondition::LinkError(LinkError::MessageSizeExceeded) => Kind::TooLarge,
        _ => Kind::BrokerUnavailable,
    };
    let why = error.description.unwrap_or_else(|| format!("{:?}", error.condition));
    kind.because(format!("the broker says: {:.500}", why.escape_debug().to_string()))
}
