//! Looking and managing.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use reqwest::Response;

use super::call::interrupted;
use super::{Client, Page, Result};
use crate::message::{Address, Source};
use crate::wire::documents::{
    self, Capabilities, Count, Destination, Destinations, Health, Settings,
};
use crate::wire::options::Opt;

/// A body that is read a piece at a time.
pub struct Download(Response);

impl Download {
    /// `None` at the end. A body that is cut short ends in an error.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.0.chunk().await.map_err(interrupted)
    }

    /// How many bytes are left, if the gateway has said.
    pub fn remaining(&self) -> Option<u64> {
        self.0.content_length()
    }
}

impl Client {
    /// Succeeds if the gateway says, within `timeout`, that it would accept a send.
    pub async fn ready(&self, timeout: Duration) -> Result<Health> {
        self.call(Method::GET, "/readyz").time_limit(Some(timeout)).json().await
    }

    pub async fn capabilities(&self) -> Result<Capabilities> {
        self.call(Method::GET, "/jms/capabilities").json().await
    }

    /// A consistent copy of the gateway's data.
    pub async fn backup(&self) -> Result<Download> {
        self.call(Method::GET, "/jms/backup").time_limit(None).send().await.map(Download)
    }

    pub async fn browse(
        &self,
        source: &Source,
        selector: Option<&str>,
        max: usize,
        after: Option<&str>,
    ) -> Result<Page> {
        let call = self.call(Method::GET, format_args!("/jms/browse/{source}"));
        let call = call.option(Opt::Selector, selector).option(Opt::Max, Some(max));
        Page::read(call.option(Opt::After, after).send().await?).await
    }

    pub async fn list(
        &self,
        prefix: Option<&str>,
        max: usize,
        after: Option<&str>,
    ) -> Result<Destinations> {
        let call = self.call(Method::GET, "/jms/destinations").option(Opt::Prefix, prefix);
        call.option(Opt::Max, Some(max)).option(Opt::After, after).json().await
    }

    pub async fn describe(&self, source: &Source) -> Result<Destination> {
        self.call(Method::GET, destination(source)).json().await
    }

    /// Creates a destination, or changes the settings that are given.
    pub async fn declare(&self, source: &Source, settings: &Settings) -> Result<Destination> {
        self.call(Method::PUT, destination(source)).body(documents::write(settings)).json().await
    }

    /// Unless `force`, a destination that holds messages is refused.
    pub async fn delete(&self, source: &Source, force: bool) -> Result<()> {
        let call = self.call(Method::DELETE, destination(source));
        call.option(Opt::Force, Some(force)).send().await.map(drop)
    }

    pub async fn purge(&self, source: &Source, selector: Option<&str>) -> Result<Count> {
        let call = self.call(Method::POST, format_args!("/jms/purge/{source}"));
        call.option(Opt::SweepSelector, selector).time_limit(None).json().await
    }

    /// With no `to`, each dead letter returns to where it came from.
    pub async fn move_messages(
        &self,
        source: &Source,
        to: Option<&Address>,
        selector: Option<&str>,
        max: Option<u64>,
    ) -> Result<Count> {
        let call = self.call(Method::POST, format_args!("/jms/move/{source}"));
        let call = call.option(Opt::To, to.map(Address::to_plain)).option(Opt::MaxMoved, max);
        call.option(Opt::SweepSelector, selector).time_limit(None).json().await
    }
}

fn destination(source: &Source) -> String {
    format!("/jms/destinations/{source}")
}
