//! The requests and responses of ActiveMQ Classic's REST API, in terms of our own messages.

mod delivered;
mod parameters;
mod sent;

pub use delivered::write;
pub use parameters::Parameters;
pub use sent::{Posted, bound};
