//! Sends and acknowledgements that the broker confirms, together where it has transactions.

use std::sync::Arc;

use bytes::Bytes;
use fe2o3_amqp::types::messaging::{Accepted, DeliveryState, Outcome};
use fe2o3_amqp::types::transaction::{self, TransactionId, TransactionalState, TxnCapability};
use tokio::sync::{Mutex, Semaphore, oneshot};

use super::dialect::{Acks, Node};
use super::mapping::codec::{self, Item};
use super::mapping::sections::VALUE;
use super::peer::{self, Parcel, Peer};
use super::protocol::{Link, Terminus, outcome_unknown, refusal, unavailable};
use crate::error::{Error, Kind, Result};

const DECLARE: u8 = 0x31;
const DISCHARGE: u8 = 0x32;
/// How many transactions of acknowledgements may be under way on one connection.
const MAX_ACK_TRANSACTIONS: usize = 16;

/// What became of a message that was to be acknowledged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The broker has heard nothing of it.
    Untouched,
    /// It is out of our hands, and the broker may deliver it again.
    InDoubt,
    Gone,
}

/// A held message that is set aside to be acknowledged. Its holder hears the verdict when this is
/// dropped.
pub struct Ack {
    link: Arc<Link>,
    delivery: u32,
    verdict: Verdict,
    report: Box<dyn Fn(Verdict) + Send + Sync>,
}

impl Ack {
    pub fn new(link: Arc<Link>, delivery: u32, report: Box<dyn Fn(Verdict) + Send + Sync>) -> Self {
        Self { link, delivery, verdict: Verdict::Untouched, report }
    }
}

impl Drop for Ack {
    fn drop(&mut self) {
        (self.report)(self.verdict);
    }
}

fn declare_all(acks: &mut [Ack], verdict: Verdict) {
    acks.iter_mut().for_each(|ack| ack.verdict = verdict);
}

type AckRequest = (Vec<Ack>, oneshot::Sender<Result<()>>);

pub struct Coordinator {
    /// Commits take turns: ActiveMQ commits all that a link has acknowledged in any transaction.
    link: Mutex<Option<Link>>,
    /// The acknowledgements that will share the next transaction, and that transaction's number.
    company: parking_lot::Mutex<(u64, Vec<AckRequest>)>,
    /// Held while that transaction is declared.
    gathering: Mutex<()>,
    /// Those transactions overlap, each on a link of its own, so that they share the broker's sync.
    room: Semaphore,
    spare_links: parking_lot::Mutex<Vec<Link>>,
}

impl Default for Coordinator {
    fn default() -> Self {
        let (link, company, gathering, spare_links) = Default::default();
        Self { link, company, gathering, room: Semaphore::new(MAX_ACK_TRANSACTIONS), spare_links }
    }
}

/// None of these may be cancelled.
impl Peer {
    /// Returns once the messages are removed, as far as the broker lets us know.
    pub async fn acknowledge(&self, mut acks: Vec<Ack>) -> Result<()> {
        if acks.is_empty() {
            return Ok(());
        }
        let accepted = || DeliveryState::Accepted(Accepted {});
        match self.dialect.acks {
            Acks::Transacted => return self.acknowledge_in_company(acks).await,
            Acks::Answered => {
                declare_all(&mut acks, Verdict::InDoubt);
                let answers =
                    acks.iter().map(|ack| ack.link.settle_confirmed(ack.delivery, accepted()));
                for answer in answers.collect::<Vec<_>>() {
                    answer?.outcome().await?;
                }
            }
            Acks::Unconfirmed => {
                declare_all(&mut acks, Verdict::InDoubt);
                acks.iter().try_for_each(|ack| ack.link.settle(ack.delivery, accepted()))?;
                self.connection.flushed().await?;
            }
        }
        declare_all(&mut acks, Verdict::Gone);
        Ok(())
    }

    /// Whoever is first declares a transaction, and commits for all who have come by then.
    async fn acknowledge_in_company(&self, acks: Vec<Ack>) -> Result<()> {
        let Coordinator { company, gathering, room, spare_links, .. } = &self.coordinator;
        let (answer, done) = oneshot::channel();
        let joined = {
            let (number, members) = &mut *company.lock();
            members.push((acks, answer));
            *number
        };
        let gathering = gathering.lock().await;
        if company.lock().0 == joined {
            let _room = room.acquire().await;
            let mut control = spare_links.lock().pop();
            let begun = self.begin(&mut control).await;
            let (_, members) = std::mem::replace(&mut *company.lock(), (joined + 1, Vec::new()));
            drop(gathering);
            let (acks, answers): (Vec<_>, Vec<_>) = members.into_iter().unzip();
            let acks = acks.into_iter().flatten().collect();
            let result = async { finish(begun?, &[], acks).await.map(drop) }.await;
            spare_links.lock().extend(control);
            answers.into_iter().for_each(|answer| drop(answer.send(result.clone())));
        } else {
            drop(gathering);
        }
        done.await.map_err(|_| outcome_unknown("the acknowledgement was abandoned"))?
    }

    /// Does all or nothing if the broker can. If not, it acknowledges only once all is sent.
    /// Returns whether the broker found a duplicate, and so did nothing.
    pub async fn commit(&self, parcels: &[Parcel], acks: Vec<Ack>) -> Result<bool> {
        if !self.dialect.has("transactions") {
            futures_util::future::try_join_all(parcels.iter().map(|one| self.send(one))).await?;
            let sent = |_| outcome_unknown("the broker left between the send and its ack");
            return self.acknowledge(acks).await.map(|()| false).map_err(sent);
        }
        let mut links: Vec<Arc<Link>> = Vec::with_capacity(parcels.len());
        let mut known = foldhash::HashMap::<&Node, Arc<Link>>::default();
        for parcel in parcels {
            let link = match known.get(&parcel.to) {
                Some(link) => link.clone(),
                None => self.sender(parcel).await?,
            };
            known.insert(&parcel.to, link.clone());
            links.push(link);
        }
        let sends: Vec<_> = links.iter().map(|link| &**link).zip(parcels).collect();
        let mut control = self.coordinator.link.lock().await;
        finish(self.begin(&mut control).await?, &sends, acks).await
    }

    async fn begin<'a>(&self, control: &'a mut Option<Link>) -> Result<(&'a Link, TransactionId)> {
        let control = match control.take().filter(Link::is_attached) {
            Some(link) => control.insert(link),
            None => control.insert(self.attach_coordinator().await?),
        };
        match command(control, DECLARE, []).await.map_err(not_done)? {
            DeliveryState::Declared(declared) => Ok((control, declared.txn_id)),
            _ => Err(unavailable("the broker would not begin a transaction")),
        }
    }

    async fn attach_coordinator(&self) -> Result<Link> {
        let capabilities = Some(vec![TxnCapability::LocalTransactions].into());
        let terminus = Terminus::sender(transaction::Coordinator { capabilities });
        Ok(Link::attach(&self.connection, terminus).await?.0)
    }
}

/// Until a transaction is discharged, whatever goes wrong has done nothing.
fn not_done(error: Error) -> Error {
    match error.kind {
        Kind::OutcomeUnknown => unavailable("the broker left before anything was committed"),
        _ => error,
    }
}

/// Returns whether the broker found a duplicate.
async fn finish(
    (control, id): (&Link, TransactionId),
    sends: &[(&Link, &Parcel)],
    mut acks: Vec<Ack>,
) -> Result<bool> {
    let discharge = |fail| command(control, DISCHARGE, [Item::Binary(&id), Item::Boolean(fail)]);
    if let Err(error) = enlist(&id, sends, &mut acks).await {
        let _ = discharge(true).await;
        return if is_duplicate(&error) { Ok(true) } else { Err(not_done(error)) };
    }
    match discharge(false).await {
        Ok(_) => declare_all(&mut acks, Verdict::Gone),
        Err(error) if is_duplicate(&error) => return Ok(true),
        Err(error) => return Err(error),
    }
    Ok(false)
}

/// Acknowledgements come last, so that a send that is refused leaves their leases running.
async fn enlist(id: &TransactionId, sends: &[(&Link, &Parcel)], acks: &mut [Ack]) -> Result<()> {
    let state = |outcome| {
        DeliveryState::TransactionalState(TransactionalState { txn_id: id.clone(), outcome })
    };
    let mut sendings = Vec::with_capacity(sends.len());
    for (link, parcel) in sends {
        sendings.push((link.send(parcel.payload.clone(), Some(state(None)))?, parcel));
    }
    for (sending, parcel) in sendings {
        peer::accepted(parcel, sending.outcome().await?)?;
    }
    for ack in acks {
        ack.verdict = Verdict::InDoubt;
        ack.link.settle(ack.delivery, state(Some(Outcome::Accepted(Accepted {}))))?;
    }
    Ok(())
}

async fn command<const N: usize>(
    control: &Link,
    descriptor: u8,
    fields: [Item<'_>; N],
) -> Result<DeliveryState> {
    let mut payload = Vec::new();
    codec::put_descriptor(&mut payload, VALUE);
    codec::put_descriptor(&mut payload, descriptor);
    codec::put_list(&mut payload, fields);
    match control.send(Bytes::from(payload), None)?.outcome().await? {
        Some(DeliveryState::Rejected(rejected)) => Err(refusal(rejected.error)),
        Some(state @ (DeliveryState::Accepted(_) | DeliveryState::Declared(_))) => Ok(state),
        _ => Err(outcome_unknown("the broker did not say how the transaction went")),
    }
}

/// Artemis has no error condition for it.
fn is_duplicate(error: &Error) -> bool {
    error.detail.contains("Duplicate message detected")
}
