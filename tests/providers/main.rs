//! What only an outside broker can show. `providers/test.sh` starts one and runs these on it.

mod connecting;
mod crowds;
mod failover;
mod foreign;
mod java;
mod limits;
mod outages;
mod provider;
mod relay;
mod reserved;
mod retries;
mod routing;
#[allow(dead_code, unused_imports, unused_macros, reason = "the scenarios use the rest")]
#[path = "../api/support/mod.rs"]
mod support;
