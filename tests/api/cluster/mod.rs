//! Two gateways that share a secret. `owner` makes a receipt, a cursor or an inbox, and `other` is
//! asked to use it. Nothing here needs them to share a broker as well.

mod guards;
mod inboxes;
mod leases;
mod topics;

use crate::support::*;

async fn pair() -> (Gateway, Gateway) {
    pair_with("").await
}

async fn pair_with(config: &str) -> (Gateway, Gateway) {
    let config = [MEMBER, config].concat();
    tokio::join!(Gateway::with_config(&config), Gateway::with_config(&config))
}
