//! Several gateways in front of one broker.
//!
//! A lease, a topic's window and an inbox live in one gateway, whose mark ends their receipt, cursor
//! or id. `routing` finds the gateway that a request has to go to, `forward` takes it there, and
//! `arrival` meets it. If that gateway is gone the request is handled here, where its receipt, cursor
//! or inbox is unknown, which gives the matching 410.

mod arrival;
mod forward;
mod identity;
mod receipts;
mod routing;

use std::time::Duration;

use http::HeaderName;
use reqwest::{Client, redirect};
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

pub(super) use arrival::meet;
pub use identity::{Location, Secret};
pub(super) use receipts::settle_elsewhere;
pub(super) use routing::route;

use self::arrival::Parked;
use self::identity::Greetings;
use crate::broker::mark;

/// On a forwarded request and on its response: proof that each end is a gateway of this cluster.
const GREETING: HeaderName = HeaderName::from_static("jmsgate-greeting");
/// Names the messages of a forwarded receive, which are held until its client has them.
const HANDOVER: HeaderName = HeaderName::from_static("jmsgate-handover");
/// A POST says that the client has them, and a DELETE that it never will.
const HANDOVER_PATH: &str = "/cluster/handover";

const CONNECT_TIME: Duration = Duration::from_secs(3);
/// Less than any gateway keeps an idle connection, so that none is reused just as it closes.
const IDLE_TIME: Duration = Duration::from_secs(30);
const MAX_IDLE_CONNECTIONS: usize = 256;

pub struct Cluster {
    secret: Secret,
    own: Location,
    mark: String,
    greetings: Greetings,
    client: Client,
    parked: Parked,
    /// Tell other gateways how their messages' hand-overs ended.
    reports: TaskTracker,
    runtime: Handle,
}

impl Cluster {
    /// `port` is the one that this gateway listens on.
    pub fn new(advertised: Location, secret: Secret, port: u16) -> reqwest::Result<Self> {
        let own = advertised.listening_on(port);
        // On HTTP/1 a request that is dropped closes its connection, which its gateway notices.
        let client = Client::builder()
            .http1_only()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .pool_idle_timeout(IDLE_TIME)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS);
        // Without TLS, the machine need not have any certificates.
        let is_plain = own.as_str().starts_with("http:");
        let client = if is_plain { client.tls_certs_only([]) } else { client }.build()?;
        Ok(Self {
            mark: secret.mark(&own),
            greetings: secret.greetings(&own),
            secret,
            own,
            client,
            parked: Parked::default(),
            reports: TaskTracker::new(),
            runtime: Handle::current(),
        })
    }

    pub fn location(&self) -> &Location {
        &self.own
    }

    pub fn mark(&self) -> &str {
        &self.mark
    }

    /// The gateway that made a receipt, a cursor or an inbox's id, if that is another one.
    fn maker(&self, text: &str) -> Option<Location> {
        let (_, mark) = mark::split(text);
        if mark == self.mark { None } else { self.secret.open(mark) }
    }

    /// Resolves once other gateways have been told what became of their messages.
    pub(super) async fn leave(&self) {
        self.reports.close();
        self.reports.wait().await;
    }
}
