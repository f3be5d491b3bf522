//! A list of receipts, which may be from any number of gateways.

use std::time::Duration;

use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use http::request::Parts;
use tokio::time::timeout;

use super::forward::PATIENCE;
use super::{Cluster, Location};
use crate::broker::lease_lost;
use crate::error::{Kind, Result};
use crate::http::call::Call;
use crate::wire::documents::{self, Failure, Failures};
use crate::wire::problem::{self, Problem};

/// How many gateways are asked at once.
const FAN_OUT: usize = 16;

/// Takes other gateways' receipts out of `receipts`. The future settles them there, and gives those
/// that failed.
pub fn settle_elsewhere(
    call: &mut Call,
    receipts: &mut Vec<String>,
) -> impl Future<Output = Vec<Failure>> + Send + use<> {
    let cluster = call.app.cluster.clone().filter(|_| !call.was_forwarded());
    let way = cluster.zip(call.original.take());
    let mut by_maker = HashMap::<_, Vec<_>>::default();
    if let Some((cluster, _)) = &way {
        receipts.retain_mut(|receipt| {
            let Some(maker) = cluster.maker(receipt) else { return true };
            by_maker.entry(maker).or_default().push(std::mem::take(receipt));
            false
        });
    }
    async move {
        let Some((cluster, original)) = &way else { return Vec::new() };
        let settling = stream::iter(by_maker)
            .map(move |(maker, receipts)| cluster.settle_at(maker, original, receipts));
        settling.buffered(FAN_OUT).concat().await
    }
}

impl Cluster {
    async fn settle_at(
        &self,
        to: Location,
        original: &Parts,
        receipts: Vec<String>,
    ) -> Vec<Failure> {
        let code = match self.answer_of(&to, original, &receipts).await {
            Ok(Ok(Failures { failed })) => return failed,
            Ok(Err(Problem { code, .. })) => code,
            Err(error) => problem::status_and_code(error.kind).1.to_owned(),
        };
        receipts.into_iter().map(|receipt| Failure { receipt, code: code.clone() }).collect()
    }

    async fn answer_of(
        &self,
        to: &Location,
        original: &Parts,
        receipts: &[String],
    ) -> Result<Result<Failures, Problem>> {
        let body = documents::write(&serde_json::json!({ "receipts": receipts }));
        let request = self.copy(to, original).body(body);
        let response = self.send(to, request, Duration::ZERO).await?.ok_or_else(lease_lost)?;
        let is_done = response.status().is_success();
        let body = timeout(PATIENCE, response.bytes()).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        let read = match is_done {
            true => serde_json::from_slice(&body).map(Ok),
            false => serde_json::from_slice(&body).map(Err),
        };
        read.map_err(|error| Kind::OutcomeUnknown.because(error.to_string()))
    }
}
