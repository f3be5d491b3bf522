//! From a receipt to the feed that holds its message.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Shared;
use super::feed::{History, State, Ticket};
use super::peer::Peer;
use super::transaction::Ack;
use crate::broker::{Receipt, Settlement, lease_lost};
use crate::error::{Error, Kind, Result};

impl Shared {
    /// Acts on a lease in its feed.
    pub async fn with_lease<T: Send + 'static>(
        &self,
        receipt: &Receipt,
        act: impl FnOnce(&mut State, u64) -> T + Send + 'static,
    ) -> Result<T> {
        let ticket = Ticket::read(&self.seal, receipt).ok_or_else(lease_lost)?;
        let feed = self.feed_of(ticket).ok_or_else(lease_lost)?;
        let acted = feed.ask(move |state| state.leased(ticket).map(|serial| act(state, serial)));
        acted.await.flatten().ok_or_else(lease_lost)
    }

    /// None if the message has left its queue already and that is forgiven.
    async fn reserve(&self, receipt: &Receipt, forgive: bool) -> Result<Option<(Arc<Peer>, Ack)>> {
        let reserve =
            |state: &mut State, serial| state.reserve(serial).map(|ack| (state.peer(), ack));
        let is_gone = || {
            let key = Ticket::read(&self.seal, receipt).map(|ticket| ticket.key);
            key.and_then(|key| self.histories.lock().get(&key)) == Some(History::Gone)
        };
        match self.with_lease(receipt, reserve).await {
            Err(_) if forgive && is_gone() => Ok(None),
            reserved => reserved,
        }
    }

    async fn reserve_each<'a>(
        &self,
        receipts: &'a [Receipt],
        forgive: bool,
    ) -> impl Iterator<Item = (usize, Result<(Arc<Peer>, Ack)>)> + use<'a> {
        let mut seen = foldhash::HashSet::default();
        let distinct = receipts.iter().enumerate().filter(|(_, receipt)| seen.insert(*receipt));
        let reserving = distinct.map(async |(index, receipt)| {
            self.reserve(receipt, forgive).await.transpose().map(|reserved| (index, reserved))
        });
        join_all(reserving).await.into_iter().flatten()
    }

    /// Sets all the messages aside or none, and returns the connection that they came over.
    pub async fn reserve_all(
        &self,
        receipts: &[Receipt],
        forgive: bool,
    ) -> Result<(Option<Arc<Peer>>, Vec<Ack>)> {
        let reserved = self.reserve_each(receipts, forgive).await.map(|(_, reserved)| reserved);
        let (mut peers, acks): (Vec<_>, Vec<_>) = reserved.collect::<Result<_>>()?;
        peers.dedup_by(|one, other| Arc::ptr_eq(one, other));
        if peers.len() > 1 {
            drop(acks);
            return Err(self.refuse_together(receipts).await);
        }
        Ok((peers.pop(), acks))
    }

    /// Why receipts of several connections get no transaction. Those of queues lose their leases,
    /// so that their messages come again over one.
    async fn refuse_together(&self, receipts: &[Receipt]) -> Error {
        if self.sources_of(receipts).any(|source| source.subscription().is_some()) {
            return Kind::UnsupportedByBroker.because(
                "on this broker a subscription's receipts cannot share a transaction with others; \
                 acknowledge them apart",
            );
        }
        let _ = self.settle(receipts, Settlement::Release { delay: None, count: false }).await;
        Kind::LeaseLost.because(
            "these leases have ended, as no one connection to the broker holds them all; \
             receive the messages again",
        )
    }

    pub async fn settle(
        &self,
        receipts: &[Receipt],
        how: Settlement,
    ) -> Result<Vec<(usize, Error)>> {
        if how == Settlement::Ack {
            return self.acknowledge(receipts).await;
        }
        let settled =
            join_all(receipts.iter().map(|receipt| self.settle_one(receipt, how.clone())));
        let failures = settled.await.into_iter().map(Result::err).enumerate();
        Ok(failures.filter_map(|(index, error)| Some((index, error?))).collect())
    }

    async fn settle_one(&self, receipt: &Receipt, how: Settlement) -> Result<()> {
        let settle = move |state: &mut State, serial| state.settle(serial, how);
        match self.with_lease(receipt, settle).await? {
            Some(dead_lettering) => dead_lettering.await.map_err(|_| lease_lost())?,
            None => Ok(()),
        }
    }

    async fn acknowledge(&self, receipts: &[Receipt]) -> Result<Vec<(usize, Error)>> {
        let (mut failures, mut by_peer) = (Vec::new(), Vec::<(Arc<Peer>, Vec<Ack>)>::new());
        for (index, reserved) in self.reserve_each(receipts, true).await {
            match reserved {
                Ok((peer, ack)) => {
                    match by_peer.iter_mut().find(|(one, _)| Arc::ptr_eq(one, &peer)) {
                        Some((_, acks)) => acks.push(ack),
                        None => by_peer.push((peer, vec![ack])),
                    }
                }
                Err(error) => failures.push((index, error)),
            }
        }
        let acks = by_peer.iter_mut().map(|(peer, acks)| peer.acknowledge(std::mem::take(acks)));
        join_all(acks).await.into_iter().collect::<Result<()>>()?;
        Ok(failures)
    }
}
