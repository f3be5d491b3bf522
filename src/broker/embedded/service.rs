//! The [`Broker`] trait, in terms of the engine.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::Embedded;
use super::engine::Engine;
use super::journal::{Export, StorageError};
use super::shared::{Outcome, Shared};
use super::state::{LeaseId, Progress, State, storage_full};
use crate::broker::{
    Broker, Browse, Browsed, Capabilities, Commit, Committed, Delivery, Description, Guard, List,
    Page, Receipt, Receive, SettingsChange, Settlement, Sink, Sweep, Temporary, TemporaryKind,
};
use crate::error::{Error, Kind, Result};
use crate::message::{Message, Name, Pattern, Source};
use crate::metrics::Metric;
use crate::selector::Selector;

/// Runs a last command when it is dropped.
struct Farewell<F: FnMut(&mut Shared)>(Arc<Engine>, F);

impl<F: FnMut(&mut Shared)> Drop for Farewell<F> {
    fn drop(&mut self) {
        self.0.tell(&mut self.1);
    }
}

fn settle_each(
    state: &mut State,
    leases: Vec<Result<LeaseId>>,
    how: &Settlement,
) -> Result<Vec<(usize, Error)>> {
    let (mut failures, mut acks) = (Vec::new(), Vec::new());
    for (index, lease) in leases.into_iter().enumerate() {
        let settled = lease.and_then(|lease| match how {
            Settlement::Ack => state.check_ack(lease, true).map(|_| acks.push(lease)),
            Settlement::Release { delay, count } => state.release(lease, *delay, *count),
            Settlement::Extend { lease: duration } => state.extend(lease, *duration),
            Settlement::Reject { reason } => state.reject(lease, reason.clone()),
        });
        failures.extend(settled.err().map(|error| (index, error)));
    }
    state.commit(&[], &acks, true, None)?;
    Ok(failures)
}

#[async_trait]
impl Broker for Embedded {
    async fn commit(&self, commit: Commit) -> Result<Committed> {
        let engine = &self.engine;
        let acks: Result<SmallVec<[_; 1]>> =
            commit.acks.iter().map(|ack| engine.signer.verify(ack)).collect();
        let acks = acks?;
        // Each turn but the last has waited for another commit with the same key to be decided.
        loop {
            let (progress, flush) = engine.run(|shared| {
                shared.check_backlog_of_writes()?;
                let progress = shared.state.commit(
                    &commit.sends,
                    &acks,
                    commit.forgive_gone,
                    commit.idempotency,
                )?;
                let flush = (!matches!(progress, Progress::Done(_))).then(|| shared.flush());
                Ok((progress, flush))
            })?;
            let outcome = match &flush {
                Some(flush) => flush.wait().await,
                None => &Outcome::Durable,
            };
            match (progress, outcome) {
                (_, Outcome::Failed(error)) => return Err(error.clone()),
                (Progress::Writing { stores: true, .. }, Outcome::SendsRefused) => {
                    return Err(storage_full());
                }
                (Progress::Writing { committed, .. } | Progress::Done(committed), _) => {
                    return Ok(committed);
                }
                (Progress::Undecided, _) => {}
            }
        }
    }

    async fn receive(&self, receive: Receive) -> Result<Vec<Delivery>> {
        self.engine.receive(receive).await
    }

    async fn settle(&self, receipts: &[Receipt], how: Settlement) -> Result<Vec<(usize, Error)>> {
        let leases = receipts.iter().map(|receipt| self.engine.signer.verify(receipt)).collect();
        match how {
            Settlement::Extend { .. } => {
                self.engine.run(|shared| settle_each(&mut shared.state, leases, &how))
            }
            _ => self.engine.run_durably(|state| settle_each(state, leases, &how)).await,
        }
    }

    async fn inspect(&self, receipt: &Receipt) -> Result<Arc<Message>> {
        let lease = self.engine.signer.verify(receipt)?;
        let (stored, pin) =
            self.engine.run(|shared| Ok((shared.state.inspect(lease)?, shared.pin())))?;
        self.engine.loader.load_head(stored, &pin).await
    }

    async fn lease_ended(&self, receipt: &Receipt) {
        let Ok(lease) = self.engine.signer.verify(receipt) else { return };
        let (watcher, ended) = oneshot::channel();
        self.engine.tell(|shared| {
            if shared.state.watch(lease) {
                let watchers = shared.watchers.entry(lease.token).or_default();
                watchers.retain(|watcher| !watcher.is_closed());
                watchers.push(watcher);
            }
        });
        let _ = ended.await;
    }

    async fn listen(&self, pattern: Pattern, sink: Sink) -> Result<Guard> {
        let listener = self.engine.run(|shared| {
            let listener = shared.state.listen(&pattern);
            shared.listeners.insert(listener, sink);
            Ok(listener)
        })?;
        let engine = self.engine.clone();
        Ok(Box::new(Farewell(engine, move |shared: &mut Shared| {
            shared.state.stop_listening(&pattern, listener);
            shared.listeners.remove(&listener);
        })))
    }

    async fn temporary(
        &self,
        _: TemporaryKind,
        mark: &str,
        owner: Option<&str>,
    ) -> Result<Temporary> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|error| Kind::BrokerUnavailable.because(error.to_string()))?;
        let id = Name::trusted(&format!("{:032x}{mark}", u128::from_le_bytes(random)));
        self.engine.run(|shared| shared.state.open_inbox(id.clone(), owner))?;
        let inbox = Source::Inbox(id.clone());
        let close = move |shared: &mut Shared| drop(shared.state.delete(&inbox, true));
        Ok(Temporary { id, guard: Box::new(Farewell(self.engine.clone(), close)) })
    }

    async fn browse(&self, browse: Browse) -> Result<Page<Browsed>> {
        self.engine.browse(browse).await
    }

    async fn list(&self, list: List) -> Result<Page<Description>> {
        self.engine.run(|shared| Ok(shared.state.list(&list)))
    }

    async fn describe(&self, source: &Source) -> Result<Description> {
        self.engine.run(|shared| {
            shared.state.catch_up();
            shared.state.describe(source)
        })
    }

    async fn declare(
        &self,
        source: &Source,
        selector: Option<Selector>,
        change: SettingsChange,
    ) -> Result<Description> {
        let declare = |state: &mut State| {
            state.declare(source, selector.as_ref(), change)?;
            state.describe(source)
        };
        self.engine.run_durably(declare).await
    }

    async fn delete(&self, source: &Source, force: bool) -> Result<()> {
        self.engine.run_durably(|state| state.delete(source, force)).await
    }

    async fn sweep(&self, sweep: Sweep) -> Result<u64> {
        let engine = self.engine.clone();
        // As a task of its own, it finishes even if its caller goes away.
        let swept = tokio::spawn(async move { engine.sweep(sweep).await }).await;
        swept.map_err(|error| Kind::OutcomeUnknown.because(error.to_string()))?
    }

    async fn backup(&self) -> Result<BoxStream<'static, Result<Bytes>>> {
        let Engine { host, store, .. } = &*self.engine;
        // What has been removed so far must be durable, since the copy may leave it out.
        let (first, pin) =
            self.engine.run(|shared| Ok((shared.state.first_needed_segment(), shared.pin())))?;
        self.engine.run_durably(|_| Ok(())).await?;
        let start = (Export::new(store.clone(), first), host.clone(), pin);
        let pieces = stream::try_unfold(start, async |(mut export, host, pin)| {
            let (piece, export) = host.offload(|| (export.next_piece(), export)).await?;
            Ok(piece?.map(|piece| (piece, (export, host, pin))))
        });
        let failed = |error: StorageError| {
            tracing::error!("a backup failed: {error}");
            Kind::BrokerUnavailable.because(error.to_string())
        };
        Ok(pieces.map_err(failed).boxed())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { broker: "embedded", lacks: &[] }
    }

    fn metrics(&self) -> Vec<Metric> {
        let Engine { syncs, store, .. } = &*self.engine;
        let journal = store.lengths().into_values().map(u64::from).sum();
        let free = |bytes| Metric::gauge("disk_free_bytes", "Room on the data's disk.", bytes);
        let mut metrics = vec![
            Metric::single("sync_duration_seconds", "Writing and syncing a frame.", syncs.read()),
            Metric::gauge("journal_bytes", "The length of the journal.", journal),
        ];
        metrics.extend(store.available().map(free));
        metrics
    }

    fn ready(&self) -> Result<()> {
        self.engine.run(|shared| shared.state.check_room_on_disk())
    }

    async fn failure(&self) -> Error {
        self.engine.failure.wait().await.clone()
    }

    async fn close(&self) -> Result<()> {
        self.stop().await
    }
}
