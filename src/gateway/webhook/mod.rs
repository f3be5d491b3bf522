//! Webhooks: workers in the gateway that lease messages and POST them to a URL.

mod endpoint;
mod health;
mod signature;

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::Url;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

pub use signature::SigningSecret;

use super::access::{Caller, Right};
use super::{Action, Gateway};
use crate::broker::{Commit, Delivery, Receipt, Receive, SettingsChange};
use crate::error::{Error, Kind, Result};
use crate::message::{MessageId, Source, Timestamp};
use crate::wire::options::Options;
use crate::wire::{Draft, Limits};
use endpoint::{Endpoint, Failure};
use health::{Health, Verdict};

const POLL: Duration = Duration::from_secs(60);
/// How much longer than a POST may take its lease lasts, so that there is time to settle it.
const LEASE_MARGIN: Duration = Duration::from_secs(30);
const BROKER_PAUSE: Duration = Duration::from_secs(5);
/// For the deliveries in flight at a stop, as long as HTTP requests get.
const GRACE: Duration = Duration::from_secs(5);
/// A provider's id can hold anything, and a dot separates the parts that are signed.
const ESCAPED_IN_ID: &AsciiSet = &CONTROLS.add(b'.').add(b'%').add(b' ');

/// It has no `Debug`, which would show the URL.
pub struct WebhookConfig {
    /// A queue or a subscription.
    pub source: Source,
    pub url: Url,
    pub secret: Option<SigningSecret>,
    pub concurrency: usize,
    pub timeout: Duration,
}

/// The running workers. Dropping it ends them, and hands their messages back.
pub struct Webhooks {
    gateway: Arc<Gateway>,
    workers: JoinSet<()>,
}

impl Webhooks {
    /// Once it returns, the subscriptions are collecting.
    pub async fn start(
        gateway: Arc<Gateway>,
        configs: Vec<WebhookConfig>,
        limits: Limits,
    ) -> Result<Self, String> {
        let mut workers = JoinSet::new();
        for config in configs {
            let webhook = Arc::new(Webhook::new(gateway.clone(), &config, limits)?);
            webhook.subscribe().await;
            for _ in 0..config.concurrency {
                workers.spawn(webhook.clone().work());
            }
        }
        Ok(Self { gateway, workers })
    }

    /// Resolves when the gateway has stopped, and the deliveries in flight have had their time.
    pub async fn finished(mut self) {
        self.gateway.stopping.cancelled().await;
        let _ = timeout(GRACE, async { while self.workers.join_next().await.is_some() {} }).await;
        self.workers.shutdown().await;
    }
}

struct Webhook {
    gateway: Arc<Gateway>,
    /// For the log. Of the URL it has only the origin.
    name: String,
    receive: Receive,
    endpoint: Endpoint,
    health: watch::Sender<Health>,
    /// Held to receive, and while the endpoint is down also to deliver.
    turn: Mutex<()>,
}

impl Webhook {
    fn new(gateway: Arc<Gateway>, config: &WebhookConfig, limits: Limits) -> Result<Self, String> {
        let (named, subscription) = match config.source.clone() {
            Source::Subscription(topics, name) => (Source::Topic(topics), Some(name)),
            queue => (queue, None),
        };
        let options = Options { subscription, ..Options::default() };
        let source = gateway.resolve(&Caller::Trusted, Right::Receive, named, &options);
        let origin = config.url.origin().ascii_serialization();
        let name = format!("the webhook from {} to {origin}", config.source);
        let refusal = |why| format!("{name} cannot start: {why}");
        let receive = Receive {
            source: source.map_err(|error| refusal(error.detail))?,
            selector: None,
            max_messages: 1,
            max_bytes: 0,
            lease: Some(config.timeout + LEASE_MARGIN),
            wait: POLL,
        };
        let endpoint = Endpoint::new(config, limits).map_err(refusal)?;
        let health = watch::Sender::new(Health::default());
        Ok(Self { gateway, name, receive, endpoint, health, turn: Mutex::new(()) })
    }

    /// If this fails, the first receive that works creates the subscription.
    async fn subscribe(&self) {
        let source = &self.receive.source;
        if source.subscription().is_some()
            && let Err(error) =
                self.gateway.broker.declare(source, None, SettingsChange::default()).await
        {
            tracing::warn!("{} cannot subscribe yet: {error}", self.name);
        }
    }

    async fn work(self: Arc<Self>) {
        let next = async || {
            let turn = self.turn.lock().await;
            let delivery = self.next().await;
            (delivery, self.health.borrow().is_down().then_some(turn))
        };
        while !self.gateway.stopping.is_cancelled() {
            let Some((delivery, _turn)) = self.gateway.stopping.run_until_cancelled(next()).await
            else {
                return;
            };
            if let Some(delivery) = delivery {
                self.deliver(delivery).await;
            }
        }
    }

    /// Waits out any pause, then for a message. A pause that begins meanwhile ends the wait.
    async fn next(&self) -> Option<Delivery> {
        let pause_end = self.health.borrow().pause_end(Instant::now());
        if let Some(end) = pause_end {
            sleep_until(end).await;
        }
        let mut health = self.health.subscribe();
        let received = tokio::select! {
            biased;
            _ = health.wait_for(|health| health.pause_end(Instant::now()).is_some()) => return None,
            received = self.gateway.take(self.receive.clone()) => received,
        };
        if let Err(error) = &received {
            tracing::warn!("{} cannot receive: {error}", self.name);
            sleep(BROKER_PAUSE).await;
        }
        received.ok()?.pop()
    }

    async fn deliver(&self, delivery: Delivery) {
        let mut buffer = [0; MessageId::LEN];
        let id =
            utf8_percent_encode(delivery.message.id_text(&mut buffer), ESCAPED_IN_ID).to_string();
        let receipt = delivery.claim.receipt();
        let settled = match self.endpoint.post(&delivery, &id).await {
            Ok(reply) => {
                self.note_success();
                self.acknowledge(receipt, reply).await
            }
            Err(failure) => self.release(receipt, self.judge(&id, failure)).await,
        };
        if let Err(error) = settled {
            tracing::warn!("{} cannot settle {id}: {error}", self.name);
            // If this fails too, the lease runs out.
            self.release(receipt, Verdict { count: true, delay: None }).await.ok();
        }
        delivery.claim.keep();
    }

    async fn acknowledge(&self, receipt: &Receipt, reply: Option<Draft>) -> Result<()> {
        let Some(reply) = reply else {
            return self
                .gateway
                .settle_one(receipt.clone(), Action::Ack, &Options::default())
                .await;
        };
        let reply = Arc::new(reply.stamp(MessageId::generate(), Timestamp::now())?);
        let commit = Commit { sends: vec![reply], ..Commit::default() };
        match self.gateway.reply(receipt.clone(), commit).await {
            Ok(_) | Err(Error { kind: Kind::InboxGone, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn release(&self, receipt: &Receipt, Verdict { count, delay }: Verdict) -> Result<()> {
        let options = Options { delay, count: Some(count), ..Options::default() };
        self.gateway.settle_one(receipt.clone(), Action::Release, &options).await
    }

    fn note_success(&self) {
        self.health.send_if_modified(|health| {
            if health.is_down() {
                tracing::info!("{} goes on", self.name);
            }
            health.works();
            // Only a pause is worth waking anybody for.
            false
        });
    }

    fn judge(&self, id: &str, Failure { fault, retry_after, why }: Failure) -> Verdict {
        let mut verdict = Verdict { count: true, delay: None };
        self.health.send_modify(|health| {
            let was_down = health.is_down();
            verdict = health.judge(id, fault, retry_after, Instant::now());
            if verdict.count {
                tracing::warn!("{} could not deliver {id}: {why}", self.name);
            } else if !was_down {
                tracing::warn!("{} is paused: {why}", self.name);
            }
        });
        verdict
    }
}
