//! A message that is sent on keeps all that its producer gave it, understood or not.

use bytes::Bytes;

use super::codec::Item;
use super::inbound::UNMAPPED;
use super::sections::{DATA, Field, Sections};
use super::{ATTEMPTS, DELIVERY_TIME, ORIGIN, RETURN_COUNTS};
use crate::message::{Source, Text};

const REASON_PROPERTY: &str = "dlqReason";
const ORIGIN_PROPERTY: &str = "dlqOrigin";

/// Why a message is sent on.
pub enum Change {
    DeadLetter {
        reason: Text,
        origin: Source,
    },
    Move,
    /// To the end of its own queue, with nothing held against it by the broker.
    Renew {
        attempts: u32,
    },
}

impl Change {
    pub fn apply(&self, payload: &[u8]) -> Bytes {
        let origin_text;
        let mut sections = Sections::read(payload).unwrap_or_else(|| wrapped(payload));
        // A broker would check the user against ours.
        for field in [Field::FirstAcquirer, Field::DeliveryCount, Field::UserId] {
            sections.set(field, None);
        }
        let is_renewal = matches!(self, Self::Renew { .. });
        // A broker would route the copy by its own notes, or drop it as a duplicate.
        sections.annotations.retain(|(name, _)| match name.text().unwrap_or_default() {
            ORIGIN => is_renewal,
            ATTEMPTS | DELIVERY_TIME | "x-opt-delivery-delay" | "x-opt-routing-type" | "x-cc" => {
                false
            }
            name => !RETURN_COUNTS.contains(&name),
        });
        sections.properties.retain(|(name, _)| match name.text().unwrap_or_default() {
            REASON_PROPERTY | ORIGIN_PROPERTY => is_renewal,
            name => !super::is_reserved(name),
        });
        match self {
            Self::DeadLetter { reason, origin } => {
                origin_text = origin.to_plain_with_subscription();
                sections.set(Field::Ttl, None);
                sections.set(Field::ExpiryTime, None);
                sections.annotate(ORIGIN, Item::String(&origin_text));
                sections.properties.extend([
                    (Item::String(REASON_PROPERTY), Item::String(reason)),
                    (Item::String(ORIGIN_PROPERTY), Item::String(&origin_text)),
                ]);
            }
            Self::Move => {}
            Self::Renew { attempts } => sections.annotate(ATTEMPTS, Item::Long((*attempts).into())),
        }
        sections.write()
    }
}

fn wrapped(payload: &[u8]) -> Sections<'_> {
    let mut sections = Sections::new();
    sections.set(Field::Durable, Item::Boolean(true));
    sections.set(Field::ContentType, Item::Symbol(UNMAPPED));
    sections.body.push((DATA, Item::Binary(payload)));
    sections
}
