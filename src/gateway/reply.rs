//! Replying to a leased request.

use std::sync::Arc;

use super::{Action, Gateway};
use crate::broker::{Commit, Committed, Receipt};
use crate::error::{Error, Kind, Result};
use crate::message::{Address, Message, MessageId, Name, Text};
use crate::wire::options::Options;

/// What a reply to `request` carries.
pub(super) fn correlation_id(request: &Message) -> Text {
    request
        .correlation_id
        .clone()
        .unwrap_or_else(|| request.id_text(&mut [0; MessageId::LEN]).into())
}

impl Gateway {
    /// What a reply is addressed to until [`Gateway::reply`] has looked at the request. It leads
    /// nowhere, and it gives a retry the same digests once the request has gone.
    pub fn stand_in_address(receipt: &Receipt) -> Address {
        Address::Inbox(Name::trusted(&receipt.0))
    }

    /// Sends what `replies` holds to the request's reply address, and acknowledges the request.
    pub async fn reply(&self, receipt: Receipt, mut replies: Commit) -> Result<Committed> {
        replies.acks = vec![receipt.clone()];
        replies.forgive_gone = false;
        let request = match self.broker.inspect(&receipt).await {
            Err(lost) if lost.kind == Kind::LeaseLost && replies.idempotency.is_some() => {
                return self.first_answer(replies, lost).await;
            }
            request => request?,
        };
        let reply_to = request.reply_to.as_ref().ok_or_else(|| {
            Kind::Conflict.because("this message has no reply address; acknowledge it instead")
        })?;
        for reply in replies.sends.iter_mut().map(Arc::make_mut) {
            reply.destination.clone_from(reply_to);
            reply.correlation_id.get_or_insert_with(|| correlation_id(&request));
        }
        replies.may_split = true;
        let committed = self.broker.commit(replies).await;
        if committed.as_ref().is_err_and(|error| error.kind == Kind::InboxGone) {
            // Nobody is waiting, so to deliver the request again would only repeat the work.
            self.settle_one(receipt, Action::Ack, &Options::default()).await?;
        }
        committed
    }

    /// Asks the broker whether it knows the key. Nothing is sent if it doesn't, since the lease is
    /// lost and the replies still have their stand-in address.
    async fn first_answer(&self, replies: Commit, lost: Error) -> Result<Committed> {
        self.broker.commit(replies).await.map_err(|error| match error.kind {
            Kind::InboxGone | Kind::UnsupportedByBroker | Kind::LimitReached => lost,
            _ => error,
        })
    }
}
