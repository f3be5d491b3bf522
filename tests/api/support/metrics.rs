//! Reads `/metrics`.

use super::Client;

pub async fn scrape(client: &Client) -> String {
    let text = "text/plain; version=0.0.4; charset=utf-8";
    client.get("/metrics").await.ok().has("Content-Type", text).text()
}

/// The value of a series, given without its `jmsgate_`.
pub fn value(metrics: &str, series: &str) -> Option<f64> {
    let prefix = format!("jmsgate_{series} ");
    metrics.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
}
