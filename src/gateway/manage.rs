//! Looking at destinations, and changing them.

use bytes::Bytes;
use futures_util::stream::BoxStream;

use super::access::{Caller, Right};
use super::{Gateway, PAGE_BYTES};
use crate::broker::{Browse, Browsed, Description, Fate, List, Page, SettingsChange, Sweep};
use crate::error::{Kind, Result};
use crate::message::{Address, Name, Source};
use crate::wire::documents::{Backoff, Destination, Destinations, Settings, Span};
use crate::wire::options::Options;

const DEFAULT_PAGE_SIZE: usize = 100;
/// How many destinations to look at in one go, once some have turned out to be hidden.
const LIST_STEP: usize = 1000;

impl Gateway {
    pub async fn browse(
        &self,
        caller: &Caller,
        named: Source,
        options: &Options,
    ) -> Result<Page<Browsed>> {
        let browse = Browse {
            source: self.resolve(caller, Right::Receive, named, options)?,
            selector: options.selector.clone(),
            max_messages: options.max.unwrap_or(DEFAULT_PAGE_SIZE),
            max_bytes: PAGE_BYTES,
            after: options.after.as_deref().map(String::from),
        };
        self.broker.browse(browse).await
    }

    /// Only what `caller` may see. `next` is an address, so it too must be one of those.
    pub async fn list(&self, caller: &Caller, options: &Options) -> Result<Destinations> {
        let max = options.max.unwrap_or(DEFAULT_PAGE_SIZE);
        let prefix = options.prefix.as_deref().unwrap_or_default();
        let mut after = options.after.as_deref().map(String::from);
        let (mut seen, mut step) = (Vec::new(), max + 1);
        loop {
            let page =
                self.broker.list(List { prefix: prefix.to_owned(), max: step, after }).await?;
            let visible = |Description { source, .. }: &Description| {
                caller.may(Right::Monitor, source.kind(), source.name())
            };
            seen.extend(page.items.into_iter().filter(visible));
            if seen.len() > max || page.next.is_none() {
                break;
            }
            (after, step) = (page.next, LIST_STEP);
            tokio::task::yield_now().await;
        }
        let more = seen.len() > max;
        seen.truncate(max);
        let next = seen.last().filter(|_| more).map(|last| last.source.to_plain());
        Ok(Destinations { destinations: seen.into_iter().map(document).collect(), next })
    }

    pub async fn backup(&self, caller: &Caller) -> Result<BoxStream<'static, Result<Bytes>>> {
        caller.require_everywhere(Right::Manage)?;
        self.broker.backup().await
    }

    pub async fn describe(
        &self,
        caller: &Caller,
        named: Source,
        options: &Options,
    ) -> Result<Destination> {
        self.broker
            .describe(&self.resolve(caller, Right::Monitor, named, options)?)
            .await
            .map(document)
    }

    pub async fn declare(
        &self,
        caller: &Caller,
        named: Source,
        options: &Options,
        settings: Settings,
    ) -> Result<Destination> {
        let source = self.resolve(caller, Right::Manage, named, options)?;
        if options.selector.is_some() && source.subscription().is_none() {
            let why = "selector: only a subscription keeps one; give it with each receive instead";
            return Err(Kind::BadOption.because(why));
        }
        let change = self.change(caller, settings)?;
        self.broker.declare(&source, options.selector.clone(), change).await.map(document)
    }

    pub async fn delete(&self, caller: &Caller, named: Source, options: &Options) -> Result<()> {
        match self.resolve(caller, Right::Manage, named, options)? {
            // What it holds is temporary too, so it needs no `force`.
            Source::Inbox(id) => self.inboxes.close(&id),
            source => self.broker.delete(&source, options.force.unwrap_or(false)).await?,
        }
        Ok(())
    }

    pub async fn purge(&self, caller: &Caller, named: Source, options: &Options) -> Result<u64> {
        self.sweep(caller, named, options, Fate::Purge).await
    }

    pub async fn move_messages(
        &self,
        caller: &Caller,
        named: Source,
        options: &Options,
    ) -> Result<u64> {
        let fate = match options.to.clone() {
            Some(to) => Fate::MoveToQueue(self.queue(caller, to, "to", Kind::BadOption)?),
            None => Fate::MoveToOrigin(caller.send_reach()),
        };
        self.sweep(caller, named, options, fate).await
    }

    async fn sweep(
        &self,
        caller: &Caller,
        named: Source,
        options: &Options,
        fate: Fate,
    ) -> Result<u64> {
        let source = self.resolve(caller, Right::Manage, named, options)?;
        let selector = options.sweep_selector.clone();
        self.broker.sweep(Sweep { source, selector, max: options.max_moved, fate }).await
    }

    fn change(&self, caller: &Caller, settings: Settings) -> Result<SettingsChange> {
        let backoff = settings.retry_backoff.unwrap_or_default();
        let factor = backoff.factor.and_then(|factor| factor.as_f64());
        if settings.max_deliveries == Some(0) {
            return Err(Kind::BadBody.because("maxDeliveries: it is 0; use 1 to 65535"));
        }
        if factor.is_some_and(|factor| factor < 1.0) {
            return Err(
                Kind::BadBody.because("retryBackoff.factor: it is too small; use 1 or more")
            );
        }
        let queue =
            |to: String| self.queue(caller, Address::parse(&to)?, "deadLetterTo", Kind::BadBody);
        Ok(SettingsChange {
            max_deliveries: settings.max_deliveries,
            backoff_initial: backoff.initial.map(|span| span.0),
            backoff_factor: factor,
            backoff_max: backoff.max.map(|span| span.0),
            dead_letter_to: settings
                .dead_letter_to
                .map(|to| to.map(queue).transpose())
                .transpose()?,
            dead_letter_expired: settings.dead_letter_expired,
            max_messages: settings.max_messages,
            max_bytes: settings.max_bytes,
        })
    }

    /// The queue that `address`, given as `role`, stands for.
    fn queue(
        &self,
        caller: &Caller,
        mut address: Address,
        role: &str,
        refusal: Kind,
    ) -> Result<Name> {
        self.resolve_target(caller, &mut address)?;
        match address {
            Address::Queue(name) => Ok(name),
            other => Err(refusal.because(format!("{role}: {other} is not a queue; name a queue"))),
        }
    }
}

fn document(description: Description) -> Destination {
    let Description { source, settings, selector, depth, totals, subscriptions } = description;
    let backoff = settings.retry_backoff;
    // A factor of 2 is shown as it was given, not as 2.0.
    let factor = backoff.factor.to_string().parse().ok();
    Destination {
        address: source.to_plain(),
        subscription: source.subscription().map(|name| name.to_string()),
        selector: selector.map(|selector| selector.text().to_owned()),
        settings: Settings {
            max_deliveries: Some(settings.max_deliveries),
            retry_backoff: Some(Backoff {
                initial: Some(Span(backoff.initial)),
                factor,
                max: Some(Span(backoff.max)),
            }),
            dead_letter_to: Some(settings.dead_letter_to.map(|to| Address::Queue(to).to_plain())),
            dead_letter_expired: Some(settings.dead_letter_expired),
            max_messages: Some(settings.max_messages),
            max_bytes: Some(settings.max_bytes),
        },
        ready: depth.ready,
        leased: depth.leased,
        delayed: depth.delayed,
        bytes: depth.bytes,
        waiting: depth.waiting,
        oldest_age_ms: u64::try_from(depth.oldest_age.as_millis()).unwrap_or(u64::MAX),
        sent: totals.sent,
        acked: totals.acked,
        redelivered: totals.redelivered,
        expired: totals.expired,
        dead_lettered: totals.dead_lettered,
        subscriptions: matches!(source, Source::Topic(_))
            .then(|| subscriptions.into_iter().map(document).collect()),
    }
}
