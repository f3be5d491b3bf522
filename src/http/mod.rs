//! The HTTP server: connections, browser checks, routes and their OpenAPI document.

mod body;
mod budget;
mod call;
pub mod cluster;
mod connection;
mod door;
mod guard;
mod observer;
pub mod openapi;
mod respond;
mod routes;
mod server;

use std::sync::Arc;
use std::time::Duration;

pub use connection::Certificate;
pub use guard::{Access, normalize_origin};
pub use server::{listen, serve};

use tokio::sync::watch;

use crate::gateway::Gateway;
use crate::wire::Limits;

#[derive(Clone)]
pub struct Config {
    pub access: Access,
    /// With none, the gateway stands alone.
    pub cluster: Option<Arc<cluster::Cluster>>,
    /// With none, the gateway speaks plain HTTP. Each connection gets the latest.
    pub certificate: Option<watch::Receiver<Certificate>>,
    pub limits: Limits,
    pub max_connections: usize,
    /// For a request's head, and for any pause in its body or in reading its response.
    pub request_timeout: Duration,
    /// For all request bodies that are being read or stored.
    pub bodies_bytes: usize,
    /// How many destinations the metrics cover.
    pub metrics_destinations: usize,
    pub activemq_api: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            access: Access::default(),
            cluster: None,
            certificate: None,
            limits: Limits::default(),
            max_connections: 100_000,
            request_timeout: Duration::from_secs(30),
            bodies_bytes: 256 << 20,
            metrics_destinations: 1000,
            activemq_api: false,
        }
    }
}

/// What every handler works with.
struct App {
    gateway: Arc<Gateway>,
    limits: Limits,
    bodies: body::Reader,
    /// For answers that copy messages without taking them, and so are not counted by the broker.
    copies: budget::Budget,
    cluster: Option<Arc<cluster::Cluster>>,
    observer: Arc<observer::Observer>,
    metrics_destinations: usize,
    activemq_api: bool,
}
