//! Event streams. Each is pulled by its connection, so a slow reader makes nothing pile up.

mod leased;
mod pace;
mod topic;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{BoxStream, unfold};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use self::leased::LeasedStream;
use self::topic::TopicStream;
use super::Gateway;
use super::access::{Caller, Right};
use crate::broker::Claim;
use crate::error::{Error, Kind, Result};
use crate::message::{Pattern, Source};
use crate::wire::options::Options;

const HEARTBEAT: Duration = Duration::from_secs(15);
/// A stream waits for a broker that is down or full, since no browser comes back after a refusal.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Resolves once a stream's credential no longer entitles it.
type Lapse = BoxFuture<'static, Error>;

/// Whole events, to be written at once.
pub struct Piece {
    pub bytes: Bytes,
    /// To be kept once the bytes have been sent.
    pub claims: Vec<Claim>,
}

impl Piece {
    fn new(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), claims: Vec::new() }
    }
}

impl Gateway {
    /// Checks the options of a stream without opening it. Returns its topics, if it has cursors.
    pub fn check_stream(
        &self,
        caller: &Caller,
        named: &Source,
        options: &Options,
    ) -> Result<Option<Pattern>> {
        let topics = self.unsubscribed(caller, named, options)?;
        if topics.is_none() && options.lease.is_none() {
            return Err(Kind::BadOption.because(
                "lease: it is missing, and a stream never removes a message by itself; add \
                 lease=30s and acknowledge each event's receipt",
            ));
        }
        Ok(topics)
    }

    /// The stream ends when the gateway stops, or with a last event that says what went wrong.
    pub async fn stream(
        self: &Arc<Self>,
        caller: &Caller,
        named: Source,
        options: &Options,
        last_event_id: Option<&str>,
    ) -> Result<BoxStream<'static, Piece>> {
        let source = self.resolve(caller, Right::Receive, named.clone(), options)?;
        let (gateway, watched) = (self.clone(), caller.clone());
        let lapse = async move { gateway.lapse(&watched, &source).await }.boxed();
        let pieces = match self.check_stream(caller, &named, options)? {
            Some(topics) => {
                let (opening, rest) =
                    TopicStream::open(self, topics, options, last_event_id, lapse).await?;
                let rest = unfold(rest, async |mut rest| Some((rest.next().await?, rest)));
                stream::iter([opening]).chain(rest).boxed()
            }
            None => {
                let (opening, rest) =
                    LeasedStream::open(self, caller, named, options, lapse).await?;
                let rest = unfold(rest, async |mut rest| Some((rest.next().await?, rest)));
                stream::iter([opening]).chain(rest).boxed()
            }
        };
        Ok(pace::paced(pieces).boxed())
    }
}

/// It beats whether or not events flow, so that no event has to touch a timer.
fn heartbeat() -> Interval {
    let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    heartbeat
}
