//! Who gets in, and what they may do.
//!
//! A credential becomes a [`Caller`]. An address becomes usable only through `Gateway::resolve` or
//! `Gateway::resolve_target`, which look up its alias and then ask the caller for the grant.

mod cache;
mod caller;
mod credentials;
mod gatekeeper;
mod grants;
pub mod jwt;
mod rate;
mod tickets;

use std::future::pending;

pub use caller::{Caller, Pass};
pub use credentials::{Credentials, Fingerprint, fingerprint};
pub use gatekeeper::Gatekeeper;
pub use grants::{Right, Role, Rules};
pub use rate::Rate;

use super::Gateway;
use crate::error::{Error, Kind, Result};
use crate::message::{Address, Source, Timestamp};
use crate::wire::options::Options;

/// The ticket of a gateway that asks for no credentials, so that a page works there unchanged.
const FREE_TICKET: &str = "anonymous";

impl Gateway {
    /// The caller, if telling takes no work. `authorization` is only called if it matters.
    pub fn recognize<'a>(&self, authorization: impl FnOnce() -> &'a [u8]) -> Option<Caller> {
        let Some(keeper) = &self.keeper else { return Some(Caller::Trusted) };
        keeper.recall(authorization()).map(Caller::Known)
    }

    pub async fn authenticate(&self, authorization: &[u8]) -> Result<Caller> {
        let Some(keeper) = &self.keeper else { return Ok(Caller::Trusted) };
        keeper.verify(authorization).await.map(Caller::Known)
    }

    pub fn issue_ticket(
        &self,
        caller: &Caller,
        named: Source,
        options: &Options,
    ) -> Result<String> {
        let stream = self.resolve(caller, Right::Receive, named, options)?;
        let (Some(keeper), Caller::Known(pass)) = (&self.keeper, caller) else {
            return Ok(FREE_TICKET.to_owned());
        };
        let ticket = keeper.tickets.issue(pass, &stream, Timestamp::now());
        ticket.ok_or_else(|| Kind::LimitReached.because("no random numbers came; try again"))
    }

    /// The caller whose `ticket` this is, if it is for the stream that is asked for.
    pub async fn redeem(&self, ticket: &str, named: Source, options: &Options) -> Result<Caller> {
        let Some(keeper) = &self.keeper else { return Ok(Caller::Trusted) };
        let stream = self.locate(named, options)?;
        let why = "the ticket has expired, is for another stream, or is from before a restart; \
                   get a new one from POST /jms/ticket/<address>";
        let opened = keeper.tickets.open(ticket, &stream, Timestamp::now());
        let (authorization, expires) = opened.ok_or_else(|| Kind::Unauthenticated.because(why))?;
        Ok(Caller::Known(Pass { expires: Some(expires), ..keeper.verify(&authorization).await? }))
    }

    /// Resolves once `caller` may no longer receive from `source`, which ends a wait or a stream.
    pub(super) async fn lapse(&self, caller: &Caller, source: &Source) -> Error {
        match (&self.keeper, caller) {
            (Some(keeper), Caller::Known(pass)) => Box::pin(keeper.lapse(pass, source)).await,
            _ => pending().await,
        }
    }

    /// What a path and the option `subscription` name together, if `caller` has `right` on it.
    /// An inbox needs its `key` instead.
    pub(super) fn resolve(
        &self,
        caller: &Caller,
        right: Right,
        named: Source,
        options: &Options,
    ) -> Result<Source> {
        self.inboxes.check_key(&named, options.key.as_deref())?;
        let source = self.locate(named, options)?;
        caller.require(right, source.kind(), source.name())?;
        Ok(source)
    }

    /// Makes `address` the one that it stands for, if `caller` may send there.
    pub(super) fn resolve_target(&self, caller: &Caller, address: &mut Address) -> Result<()> {
        self.aliases.resolve(address);
        caller.require(Right::Send, address.kind(), address.name())
    }

    fn locate(&self, named: Source, options: &Options) -> Result<Source> {
        match (self.aliases.resolve_source(named), &options.subscription) {
            (source, None) => Ok(source),
            (Source::Topic(topics), Some(name)) => Ok(Source::Subscription(topics, name.clone())),
            (source, Some(_)) => Err(Kind::BadOption.because(format!(
                "subscription: only a topic has subscriptions; leave it out for {source}"
            ))),
        }
    }
}
