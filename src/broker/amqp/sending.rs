//! A commit, from our messages to the broker's answer.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use super::dialect::Dialect;
use super::peer::Parcel;
use crate::broker::{Commit, Committed, Idempotency};
use crate::error::{Kind, Result};
use crate::message::{Address, IdRange, Message, MessageId, MessageType, Timestamp};

const IDEMPOTENCY_WINDOW: Duration = Duration::from_secs(10 * 60);

/// The broker does not say which message a duplicate repeats, so the key makes the ids.
pub fn id_for_key(idempotency: Idempotency) -> MessageId {
    MessageId(uuid::Builder::from_custom_bytes(idempotency.key.to_be_bytes()).into_uuid().as_u128())
}

impl Shared {
    pub async fn commit(self: &Arc<Self>, mut commit: Commit) -> Result<Committed> {
        let peer = self.pool.peer().await?;
        let dialect = peer.dialect;
        if commit.sends.len() > 1 {
            dialect.require(if commit.acks.is_empty() { "batches" } else { "transactions" })?;
        } else if !commit.sends.is_empty() && !commit.acks.is_empty() && !commit.may_split {
            dialect.require("transactions")?;
        }
        let first = commit.sends.first().map_or(MessageId(0), |message| message.id);
        let mut ids = IdRange { first, count: commit.sends.len() as u32 };
        if let Some(idempotency) = commit.idempotency {
            dialect.require("idempotency")?;
            ids.first = id_for_key(idempotency);
            if let Some(count) = self.recall(idempotency)? {
                return Ok(Committed { ids: IdRange { count, ..ids }, duplicate: true });
            }
            for (message, id) in commit.sends.iter_mut().zip(ids.iter()) {
                Arc::make_mut(message).id = id;
            }
        }
        let unique = commit.idempotency.is_some();
        let parcels = commit.sends.iter().map(|message| self.parcel(dialect, message, unique));
        let parcels = parcels.collect::<Result<Vec<_>>>()?;

        if let ([parcel], [], false) = (parcels.as_slice(), commit.acks.as_slice(), unique) {
            self.pool.send(&peer, parcel).await?;
            return Ok(Committed { ids, duplicate: false });
        }
        if dialect.syncs_in_turn {
            self.expect_together(&commit.acks);
        }
        let this = self.clone();
        self.see_through(async move {
            let (holder, acks) = this.reserve_all(&commit.acks, commit.forgive_gone).await?;
            // In a transaction, Artemis also says whether it found a duplicate.
            let duplicate = holder.unwrap_or(peer).commit(&parcels, acks).await?;
            if let Some(idempotency) = commit.idempotency.filter(|_| !duplicate) {
                let record = (idempotency, ids.count, Timestamp::now());
                this.commits.lock().insert(idempotency.key, record);
            }
            Ok(Committed { ids, duplicate })
        })
        .await
    }

    /// How many messages this gateway has already sent under a key.
    fn recall(&self, idempotency: Idempotency) -> Result<Option<u32>> {
        let record = self.commits.lock().get(&idempotency.key);
        match record.filter(|(_, _, time)| Timestamp::now().since(*time) < IDEMPOTENCY_WINDOW) {
            Some((first, ..)) if first != idempotency => Err(Kind::IdempotencyMismatch.because(
                "this Idempotency-Key was used with another body or other options; use a new key",
            )),
            record => Ok(record.map(|(_, count, _)| count)),
        }
    }

    fn parcel(&self, dialect: &'static Dialect, message: &Message, unique: bool) -> Result<Parcel> {
        if message.deliver_at.is_some_and(|due| due > message.timestamp) {
            dialect.require("delay")?;
        }
        if message.group.is_some() {
            dialect.require("groups")?;
        }
        if message.message_type == MessageType::Object && !self.config.allow_object_messages {
            return Err(Kind::UnsupportedMediaType.because(
                "a Java consumer would deserialise an object message; if its senders are trusted, \
                 set allow-object-messages = true",
            ));
        }
        let mapping = self.mapping(dialect);
        let to = mapping.node(&message.destination)?;
        let is_for_inbox = matches!(message.destination, Address::Inbox(_));
        Ok(Parcel { payload: mapping.encode(message, &to, unique)?, to, is_for_inbox })
    }
}
