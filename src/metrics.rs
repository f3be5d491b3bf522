//! Figures for monitoring, and their text for Prometheus.
//!
//! A part of the gateway is asked for its [`Metric`]s at each scrape. Between scrapes, only
//! [`Timings`] cost anything.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

pub use prometheus_text::CONTENT_TYPE;

/// From a fast disk's sync to the longest long poll.
const BOUNDS_MICROS: [u64; 16] = [
    100,
    250,
    500,
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    1_000_000,
    2_500_000,
    10_000_000,
    30_000_000,
    300_000_000,
];

/// A histogram of durations. The library's own takes a lock, which every request would wait for.
#[derive(Default)]
pub struct Timings {
    micros: AtomicU64,
    /// The last is for all beyond the bounds.
    counts: [AtomicU64; BOUNDS_MICROS.len() + 1],
}

impl Timings {
    pub fn record(&self, duration: Duration) {
        let micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
        self.counts[BOUNDS_MICROS.partition_point(|&bound| bound < micros)].fetch_add(1, Relaxed);
        self.micros.fetch_add(micros, Relaxed);
    }

    pub fn is_empty(&self) -> bool {
        self.counts.iter().all(|count| count.load(Relaxed) == 0)
    }

    pub fn read(&self) -> Reading {
        let seconds = |micros| micros as f64 / 1e6;
        let bounds = BOUNDS_MICROS.into_iter().map(seconds).chain([f64::INFINITY]);
        let buckets = bounds.zip(self.counts.iter().map(|count| count.load(Relaxed))).collect();
        Reading::Histogram { sum: seconds(self.micros.load(Relaxed)), buckets }
    }
}

#[derive(Debug)]
pub enum Reading {
    Gauge(f64),
    /// Its metric's name gets `_total` added.
    Counter(u64),
    /// Each bucket has its upper bound, and counts only what no earlier one does.
    Histogram {
        sum: f64,
        buckets: Vec<(f64, u64)>,
    },
}

/// Shared, since a destination has a series in each of many metrics.
pub type Labels = Arc<[(&'static str, String)]>;

#[derive(Debug)]
pub struct Metric {
    /// Without the `jmsgate_` before it.
    pub name: &'static str,
    pub about: &'static str,
    /// All of one kind.
    pub series: Vec<(Labels, Reading)>,
}

impl Metric {
    pub fn single(name: &'static str, about: &'static str, reading: Reading) -> Self {
        Self { name, about, series: vec![(Labels::default(), reading)] }
    }

    pub fn gauge(name: &'static str, about: &'static str, value: u64) -> Self {
        Self::single(name, about, Reading::Gauge(value as f64))
    }
}

impl Collector for Metric {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let kind = match self.series.first() {
            None => return Ok(()),
            Some((_, Reading::Gauge(_))) => MetricType::Gauge,
            Some((_, Reading::Counter(_))) => MetricType::Counter,
            Some((_, Reading::Histogram { .. })) => MetricType::Histogram,
        };
        let mut family = encoder.encode_descriptor(self.name, self.about, None, kind)?;
        self.series.iter().try_for_each(|(labels, reading)| {
            let labels = &labels[..];
            let mut series = family.encode_family(&labels)?;
            match reading {
                Reading::Gauge(value) => series.encode_gauge(value),
                Reading::Counter(count) => ConstCounter::new(*count).encode(series),
                Reading::Histogram { sum, buckets } => {
                    let count = buckets.iter().map(|(_, count)| count).sum();
                    series.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
                }
            }
        })
    }
}

pub fn write(metrics: Vec<Metric>) -> String {
    let mut registry = Registry::with_prefix("jmsgate");
    metrics.into_iter().for_each(|metric| registry.register_collector(Box::new(metric)));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("a string takes all that is written");
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_counts_in_each_bucket_that_is_no_shorter() {
        let timings = Timings::default();
        for micros in [100, 101, 400_000_000] {
            timings.record(Duration::from_micros(micros));
        }
        let text = write(vec![Metric::single("t", "Times.", timings.read())]);
        for line in [
            r#"jmsgate_t_bucket{le="0.0001"} 1"#,
            r#"jmsgate_t_bucket{le="0.00025"} 2"#,
            r#"jmsgate_t_bucket{le="+Inf"} 3"#,
            "jmsgate_t_count 3",
            "jmsgate_t_sum 400.000201",
        ] {
            assert!(text.lines().any(|written| written == line), "no {line} in {text}");
        }
    }
}
