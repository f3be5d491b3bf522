//! The metrics of the destinations and the broker, as far as a caller may see them.

use std::cmp::Reverse;
use std::time::Duration;

use tokio::time::timeout;

use super::Gateway;
use super::access::{Caller, Right};
use crate::broker::{Depth, Description, List, Totals};
use crate::error::Result;
use crate::message::Source;
use crate::metrics::Reading::{Counter, Gauge};
use crate::metrics::{self, Labels, Metric, Reading};
use crate::offload::on_another_thread;

/// How many destinations to look at before other requests get a turn.
const STEP: usize = 1000;
/// Prometheus gives up after 10 seconds, and a stalled broker is when its metrics matter most.
const LISTING_TIME: Duration = Duration::from_secs(5);

type Column = (&'static str, &'static str, fn(&Row) -> Reading);

const COLUMNS: [Column; 11] = [
    ("messages_ready", "Messages that can be received.", |row| Gauge(row.depth.ready as f64)),
    ("messages_leased", "Messages out with a receiver.", |row| Gauge(row.depth.leased as f64)),
    ("messages_delayed", "Messages that are not yet due.", |row| Gauge(row.depth.delayed as f64)),
    ("body_bytes", "The size of the bodies that are held.", |row| Gauge(row.depth.bytes as f64)),
    ("receivers_waiting", "Receives that are waiting.", |row| Gauge(row.depth.waiting as f64)),
    ("oldest_message_age_seconds", "The age of the oldest message, or 0.", |row| {
        Gauge(row.depth.oldest_age.as_secs_f64())
    }),
    ("messages_sent", "Messages that came in.", |row| Counter(row.totals.sent)),
    ("messages_acked", "Messages that were received for good.", |row| Counter(row.totals.acked)),
    ("messages_redelivered", "Deliveries after a message's first.", |row| {
        Counter(row.totals.redelivered)
    }),
    ("messages_expired", "Messages that expired.", |row| Counter(row.totals.expired)),
    ("messages_dead_lettered", "Messages that became dead letters.", |row| {
        Counter(row.totals.dead_lettered)
    }),
];

/// A queue, a topic or a subscription.
struct Row {
    source: Source,
    depth: Depth,
    totals: Totals,
}

impl Row {
    /// The lower, the more it matters. A backlog is what an alert must never miss.
    fn rank(&self) -> (Reverse<u64>, &Source) {
        (Reverse(self.depth.ready + self.depth.leased + self.depth.delayed), &self.source)
    }

    fn labels(&self) -> Labels {
        let subscription = self.source.subscription().map(|name| name.to_string());
        let subscription = subscription.map(|name| ("subscription", name));
        [("destination", self.source.to_plain())].into_iter().chain(subscription).collect()
    }
}

fn columns(mut rows: Vec<Row>) -> [Metric; COLUMNS.len()] {
    rows.sort_unstable_by(|a, b| a.source.cmp(&b.source));
    let labels: Vec<_> = rows.iter().map(Row::labels).collect();
    COLUMNS.map(|(name, about, read)| {
        let series = labels.iter().cloned().zip(rows.iter().map(read)).collect();
        Metric { name, about, series }
    })
}

#[derive(Default)]
struct Survey {
    rows: Vec<Row>,
    omitted: usize,
}

impl Survey {
    fn add(&mut self, Description { source, depth, totals, subscriptions, .. }: Description) {
        self.rows.push(Row { source, depth, totals });
        subscriptions.into_iter().for_each(|subscription| self.add(subscription));
    }

    fn keep_fullest(&mut self, most: usize) {
        if self.rows.len() > most {
            self.rows.select_nth_unstable_by(most, |a, b| a.rank().cmp(&b.rank()));
            self.omitted += self.rows.drain(most..).count();
        }
    }
}

impl Gateway {
    /// Their text, for at most `most` destinations. `traffic` and the broker's own metrics sum up
    /// the use of every destination, so only a caller who may see them all gets those.
    pub async fn metrics(&self, caller: &Caller, most: usize, traffic: Metric) -> Result<String> {
        let survey = timeout(LISTING_TIME, self.survey(caller, most)).await;
        let survey = survey.ok().and_then(Result::ok);
        let listed = survey.is_some();
        let Survey { rows, omitted } = survey.unwrap_or_default();

        let capabilities = self.capabilities();
        let identity = [("version", capabilities.version), ("broker", capabilities.broker)].into();
        let mut metrics = vec![
            Metric {
                name: "info",
                about: "What is running.",
                series: vec![(identity, Gauge(1.0))],
            },
            Metric::gauge("ready", "1 if a send would be accepted.", self.ready().is_ok().into()),
            Metric::gauge("destinations_listed", "1 if the broker listed them.", listed.into()),
            Metric::gauge("destinations_omitted", "Those past the limit.", omitted as u64),
        ];
        if caller.require_everywhere(Right::Monitor).is_ok() {
            metrics.push(traffic);
            metrics.extend(self.broker.metrics());
        }
        on_another_thread(move || {
            metrics.extend(columns(rows));
            Ok(metrics::write(metrics))
        })
        .await
    }

    async fn survey(&self, caller: &Caller, most: usize) -> Result<Survey> {
        let (mut survey, mut after) = (Survey::default(), None);
        loop {
            let page = self.broker.list(List { prefix: String::new(), max: STEP, after }).await?;
            for description in page.items {
                if caller.may(Right::Monitor, description.source.kind(), description.source.name())
                {
                    survey.add(description);
                }
            }
            survey.keep_fullest(most);
            after = page.next;
            if after.is_none() {
                return Ok(survey);
            }
            tokio::task::yield_now().await;
        }
    }
}
