//! jmsgate: the JMS messaging model over plain HTTP.
//!
//! Each module imports only from those listed after it: `cli`, `client`, `http`, `gateway`,
//! `broker`, `wire`, `selector`, `message`, `metrics`, `offload`, `heap`, `error`.
//! `docs/architecture.md` follows a message through them.

pub mod broker;
pub mod cli;
pub mod client;
pub mod error;
pub mod gateway;
mod heap;
pub mod http;
pub mod message;
pub mod metrics;
mod offload;
pub mod selector;
pub mod wire;
