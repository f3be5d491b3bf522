//! The workloads. Each fails on any error or wrong count, and otherwise gives lines for the table.

mod backlog;
mod clients;
mod cold;
mod command_line;
mod cycle;
mod fan_out;
mod features;
mod footprint;
mod jobs;
mod protocols;
mod provider;
mod reply;
mod selector;
mod send;

use anyhow::{Result, bail};
use futures_util::future::LocalBoxFuture;

use crate::Bench;
use crate::report::Line;

const KIB: usize = 1024;

pub struct Row {
    pub name: &'static str,
    /// What a reader of the figures should know, printed below the table.
    pub method: &'static str,
    pub run: fn(&Bench) -> LocalBoxFuture<'_, Result<Vec<Line>>>,
}

static ROWS: [Row; 23] = [
    send::MANY_CONNECTIONS,
    send::ONE_CONNECTION,
    send::BATCHES,
    cycle::SINGLE,
    cycle::BATCHES,
    send::LARGE,
    send::NON_PERSISTENT,
    reply::ROW,
    fan_out::ROW,
    provider::ARTEMIS,
    provider::ACTIVEMQ,
    provider::RABBITMQ,
    command_line::ROW,
    clients::ROW,
    protocols::ROW,
    features::SIZES,
    features::FEATURES,
    backlog::ROW,
    cold::ROW,
    selector::ROW,
    jobs::ROW,
    footprint::LONG_POLLS,
    footprint::IDLE,
];

impl Row {
    pub fn names() -> String {
        ROWS.each_ref().map(|row| row.name).join(", ")
    }

    /// With no filter, every row.
    pub fn matching(filters: &[String]) -> Result<Vec<&'static Self>> {
        let matches = |row: &Self, filter: &String| row.name.contains(filter.as_str());
        if let Some(filter) =
            filters.iter().find(|filter| !ROWS.iter().any(|row| matches(row, filter)))
        {
            bail!("no row's name contains {filter:?}; the rows are {}", Self::names());
        }
        let chosen =
            |row: &&Self| filters.is_empty() || filters.iter().any(|filter| matches(row, filter));
        Ok(ROWS.iter().filter(chosen).collect())
    }
}
