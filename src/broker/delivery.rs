//! A message on its way to a receiver, and the claim that holds it meanwhile.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use crate::error::{Error, Kind};
use crate::message::Message;

/// Names one lease of one message. Only the broker that issued it can read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receipt(pub String);

impl Receipt {
    /// The part that the broker issued.
    pub fn unmarked(&self) -> &str {
        super::mark::split(&self.0).0
    }
}

pub fn lease_lost() -> Error {
    Kind::LeaseLost.because(
        "this receipt's lease has ended, or it was never issued; \
         if the message is still in its queue, receive it again",
    )
}

pub struct Delivery {
    pub message: Arc<Message>,
    /// 1 the first time.
    pub count: u32,
    pub claim: Claim,
}

/// The broker's side of a [`Claim`]. Neither call blocks, and both ignore a lease that has ended.
pub trait Custodian: Send + Sync {
    /// Removes the message.
    fn consume(&self, receipt: &Receipt);
    /// Returns the message to its place, and does not count the delivery.
    fn hand_back(&self, receipt: &Receipt);
}

/// Holds a message until it is known to have reached its receiver. Dropping the claim hands the
/// message back, so a request that is cancelled at any point loses nothing.
pub struct Claim {
    receipt: Receipt,
    custodian: Option<Arc<dyn Custodian>>,
    _memory: Option<Arc<OwnedSemaphorePermit>>,
    _companion: Option<Arc<dyn Send + Sync>>,
}

impl Claim {
    pub fn new(receipt: Receipt, custodian: Arc<dyn Custodian>) -> Self {
        Self { receipt, custodian: Some(custodian), _memory: None, _companion: None }
    }

    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    pub fn mark(&mut self, mark: &str) {
        self.receipt.0.push_str(mark);
    }

    /// Keeps a share of a memory budget for as long as the message is on its way.
    pub fn charge(&mut self, memory: Arc<OwnedSemaphorePermit>) {
        self._memory = Some(memory);
    }

    /// Holds on to `companion` until the claim has been kept, consumed or handed back.
    pub fn keep_alive(&mut self, companion: Arc<dyn Send + Sync>) {
        self._companion = Some(companion);
    }

    /// The receiver has the receipt: the lease runs on until it is settled or ends.
    pub fn keep(mut self) {
        self.custodian = None;
    }

    /// The receiver has the message and will not acknowledge it: remove it.
    pub fn consume(mut self) {
        if let Some(custodian) = self.custodian.take() {
            custodian.consume(&self.receipt);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(custodian) = self.custodian.take() {
            custodian.hand_back(&self.receipt);
        }
    }
}
