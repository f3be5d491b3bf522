//! Sends, batches and transactions.

use std::sync::Arc;

use super::access::Caller;
use super::{Gateway, idempotency};
use crate::broker::{Commit, Committed, Receipt};
use crate::error::Result;
use crate::message::{MessageId, Timestamp};
use crate::wire::Submission;

impl Gateway {
    /// Resolves, checks, digests and stamps a submission. It is apart from [`Gateway::commit`]
    /// so that a large one can be prepared on another thread.
    pub fn prepare(&self, caller: &Caller, mut submission: Submission) -> Result<Commit> {
        let addresses = submission.drafts.iter_mut().flat_map(|draft| {
            [Some(&mut draft.message.destination), draft.message.reply_to.as_mut()]
        });
        for address in addresses.chain([submission.address.as_mut()]).flatten() {
            self.resolve_target(caller, address)?;
        }
        let idempotency = idempotency::digests(caller, &submission);

        let (first, now) = (MessageId::generate(), Timestamp::now());
        let mut sends = Vec::with_capacity(submission.drafts.len());
        for (place, draft) in (0..).zip(submission.drafts) {
            sends.push(Arc::new(draft.stamp(first.offset(place), now)?));
        }
        let acks = submission.acks.into_iter().map(Receipt).collect();
        Ok(Commit { forgive_gone: sends.is_empty(), sends, acks, may_split: false, idempotency })
    }

    pub fn commit(&self, commit: Commit) -> impl Future<Output = Result<Committed>> {
        self.broker.commit(commit)
    }
}
