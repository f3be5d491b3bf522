//! The [`Broker`] trait, in terms of the parts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use futures_util::future::join_all;

use super::Amqp;
use super::feed::State;
use crate::broker::{
    Broker, Browse, Browsed, Capabilities, Commit, Committed, Delivery, Description, FEATURES,
    Guard, Idempotency, List, Page, Receipt, Receive, SettingsChange, Settlement, Sink, Sweep,
    Temporary, TemporaryKind, lease_lost,
};
use crate::error::{Error, Result};
use crate::message::{Message, MessageId, Pattern, Source};
use crate::metrics::Metric;
use crate::selector::Selector;

#[async_trait]
impl Broker for Amqp {
    async fn commit(&self, commit: Commit) -> Result<Committed> {
        self.0.commit(commit).await
    }

    fn id_for_key(&self, idempotency: Idempotency) -> Option<MessageId> {
        Some(super::sending::id_for_key(idempotency))
    }

    async fn receive(&self, receive: Receive) -> Result<Vec<Delivery>> {
        self.0.receive(receive).await
    }

    async fn settle(&self, receipts: &[Receipt], how: Settlement) -> Result<Vec<(usize, Error)>> {
        let (shared, receipts) = (self.0.clone(), receipts.to_vec());
        self.0.see_through(async move { shared.settle(&receipts, how).await }).await
    }

    async fn inspect(&self, receipt: &Receipt) -> Result<Arc<Message>> {
        self.0.with_lease(receipt, State::message).await?.ok_or_else(lease_lost)
    }

    async fn lease_ended(&self, receipt: &Receipt) {
        if let Ok(ended) = self.0.with_lease(receipt, State::watch).await {
            let _ = ended.await;
        }
    }

    async fn listen(&self, pattern: Pattern, sink: Sink) -> Result<Guard> {
        self.0.listen(pattern, sink).await
    }

    async fn temporary(
        &self,
        kind: TemporaryKind,
        mark: &str,
        _: Option<&str>,
    ) -> Result<Temporary> {
        self.0.temporary(kind, mark).await
    }

    async fn browse(&self, browse: Browse) -> Result<Page<Browsed>> {
        self.0.browse(browse).await
    }

    async fn list(&self, list: List) -> Result<Page<Description>> {
        self.0.list(list).await
    }

    async fn describe(&self, source: &Source) -> Result<Description> {
        self.0.describe(source).await
    }

    async fn declare(
        &self,
        source: &Source,
        selector: Option<Selector>,
        change: SettingsChange,
    ) -> Result<Description> {
        if change != SettingsChange::default() {
            let lack = self.0.pool.peer().await?.dialect.lacks("settings");
            return Err(lack
                .kind
                .because(format!("settings come from the config file, as {lack}")));
        }
        self.0.declare(source, selector).await
    }

    async fn delete(&self, source: &Source, force: bool) -> Result<()> {
        let (shared, source) = (self.0.clone(), source.clone());
        self.0.see_through(async move { shared.delete(&source, force).await }).await
    }

    async fn sweep(&self, sweep: Sweep) -> Result<u64> {
        let shared = self.0.clone();
        self.0.see_through(async move { shared.sweep(sweep).await }).await
    }

    fn capabilities(&self) -> Capabilities {
        match self.0.pool.dialect() {
            Some(dialect) => Capabilities { broker: dialect.name, lacks: dialect.lacking },
            None => Capabilities { broker: "unknown", lacks: FEATURES },
        }
    }

    fn metrics(&self) -> Vec<Metric> {
        let feeds = self.0.feeds.lock().by_number.len() as u64;
        let held = self.0.held_bytes.load(Relaxed) as u64;
        let mut metrics = self.0.pool.metrics();
        metrics.push(Metric::gauge("amqp_consumers", "Consumers open on the broker.", feeds));
        metrics.push(Metric::gauge("amqp_held_bytes", "Memory for unsettled messages.", held));
        metrics
    }

    fn ready(&self) -> Result<()> {
        self.0.pool.current().map(drop)
    }

    /// It never gives up on the broker.
    async fn failure(&self) -> Error {
        std::future::pending().await
    }

    async fn close(&self) -> Result<()> {
        self.0.changes.close();
        self.0.changes.wait().await;
        let feeds: Vec<_> = self.0.feeds.lock().by_number.values().cloned().collect();
        let stopping = Error::stopping();
        join_all(feeds.iter().map(|feed| feed.stop(stopping.clone()))).await;
        self.0.pool.close().await;
        Ok(())
    }
}
