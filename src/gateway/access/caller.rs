//! Who is asking, and the one check of what they may do.

use std::sync::Arc;

use super::grants::{Grants, Right};
use super::rate::Meter;
use crate::error::{Kind, Result};
use crate::message::{Reach, Timestamp};

#[derive(Clone)]
pub enum Caller {
    /// May do everything: any client of a gateway with no credentials, and the gateway itself.
    Trusted,
    /// May do nothing: a client that has not been asked for a credential.
    Stranger,
    Known(Pass),
}

/// A credential that has been verified.
#[derive(Clone)]
pub struct Pass {
    pub(super) holder: Arc<Holder>,
    /// The credential's expiry, or that of the ticket that stood in for it.
    pub(super) expires: Option<Timestamp>,
}

pub(super) struct Holder {
    /// The `Authorization` value, kept so that it can be verified again after a reload.
    pub authorization: Box<[u8]>,
    pub account: Arc<Account>,
}

pub(super) struct Account {
    /// As in `token "shop"`. It is no secret, and it outlasts a change of secret.
    pub name: String,
    pub grants: Grants,
    pub meter: Option<Arc<Meter>>,
}

impl Caller {
    fn account(&self) -> Option<&Account> {
        if let Self::Known(pass) = self { Some(&pass.holder.account) } else { None }
    }

    /// Tells callers apart. An anonymous one has none.
    pub fn name(&self) -> Option<&str> {
        self.account().map(|account| account.name.as_str())
    }

    /// `kind` and `name` are those of an address whose alias has been resolved.
    pub fn may(&self, right: Right, kind: &str, name: &str) -> bool {
        match self {
            Self::Trusted => true,
            Self::Stranger => false,
            // An inbox is guarded by its address, which can't be guessed, and by its key.
            Self::Known(_) if kind == "inbox" => true,
            Self::Known(pass) => pass.holder.account.grants.allow(right, kind, name),
        }
    }

    pub(in crate::gateway) fn require(&self, right: Right, kind: &str, name: &str) -> Result<()> {
        if self.may(right, kind, name) {
            return Ok(());
        }
        let who = self.name().unwrap_or("caller");
        let remedy = if self.account().is_some_and(|account| account.grants.lacks_subject) {
            "its patterns with {sub} grant nothing, since the subject is not one plain word"
        } else {
            "use a credential that has one"
        };
        Err(Kind::Forbidden
            .because(format!("the {who} has no {right} grant that covers {kind}/{name}; {remedy}")))
    }

    /// For what concerns every queue and every topic.
    pub fn require_everywhere(&self, right: Right) -> Result<()> {
        ["queue", "topic"].into_iter().try_for_each(|kind| self.require(right, kind, ">"))
    }

    /// Where it may send, for a broker that learns the addresses only as it goes.
    pub(in crate::gateway) fn send_reach(&self) -> Reach {
        match self {
            Self::Trusted => Reach::everything(),
            Self::Stranger => Reach::default(),
            Self::Known(pass) => pass.holder.account.grants.reach(Right::Send).clone(),
        }
    }

    /// Counts one request against the credential's rate limit.
    pub fn spend(&self) -> Result<()> {
        match self.account() {
            Some(Account { meter: Some(meter), name, .. }) => meter.spend(name),
            _ => Ok(()),
        }
    }
}

impl Pass {
    pub(super) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Timestamp::now())
    }
}
