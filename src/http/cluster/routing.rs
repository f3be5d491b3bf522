//! Which gateway a request has to go to.

use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::forward::pass_on;
use super::{Cluster, GREETING, HANDOVER, Location};
use crate::broker::mark;
use crate::error::{Kind, Result};
use crate::http::call::Call;
use crate::http::respond;
use crate::message::{Address, Source};
use crate::offload::compute;
use crate::wire::{Submission, headers, read_acks};

/// Has `handler` answer a request, unless it belongs to another gateway that is still there.
pub async fn route<F: Future<Output = Result<Response>>>(
    cluster: Arc<Cluster>,
    mut call: Box<Call>,
    handler: impl FnOnce(Box<Call>) -> F,
) -> Result<Response> {
    let (mut body, mut _share) = Default::default();
    let owner = if call.was_forwarded() {
        None
    } else if call.action() == "transaction" {
        (body, _share) = call.body(call.app.limits.batch()).await?;
        call.restore_body(Bytes::clone(&body));
        let (whole, limits) = (body.clone(), call.app.limits);
        let acks = compute(whole.len(), move || read_acks(&whole, &limits)).await?;
        cluster.maker_of_all(acks.iter().map(String::as_str))?
    } else {
        let owner = cluster.owner(&call)?;
        if owner.is_some() && matches!(call.action(), "production" | "request" | "reply") {
            (body, _share) = call.body(Submission::bound(&call.head, &call.app.limits)).await?;
            call.restore_body(body.clone());
        }
        owner
    };
    let answer = match owner {
        Some(owner) => cluster.forward(&owner, &mut call, body).await?,
        None => cluster.ack_first(&mut call).await?,
    };
    // A handler takes a share of its own.
    drop(_share);
    match answer {
        Some(response) => Ok(response),
        None => handler(call).await,
    }
}

impl Call {
    /// `meet` has checked the greeting.
    pub(super) fn was_forwarded(&self) -> bool {
        self.original.as_ref().is_some_and(|original| original.headers.contains_key(GREETING))
    }

    /// What follows `/jms/`.
    fn action(&self) -> &str {
        let path = self.original.as_ref().map(|original| original.uri.path());
        path.and_then(|path| path.split('/').nth(2)).unwrap_or_default()
    }
}

fn inbox(source: &Source) -> Option<&str> {
    matches!(source, Source::Inbox(_)).then(|| source.name())
}

impl Cluster {
    /// The other gateway that a request's head names. A bad address is left for the handler to refuse.
    fn owner(&self, call: &Call) -> Result<Option<Location>> {
        let options = &call.head.options;
        let address = || Address::parse_encoded(&call.target).ok().as_ref().map(Source::from);
        Ok(match call.action() {
            "ack" | "release" | "extend" | "reject" | "reply" => self.maker(&call.receipt().0),
            "production" => {
                address().and_then(|to| self.maker(options.ack.as_deref().or(inbox(&to))?))
            }
            "request" if address().is_some() => {
                let reply_to = options.reply_to.as_ref().map(Source::from);
                let named = [options.ack.as_deref(), reply_to.as_ref().and_then(inbox)];
                self.maker_of_all(named.into_iter().flatten())?
            }
            "request" | "ping" => None,
            action => call.source().ok().and_then(|source| {
                let resumed = call.head.last_event_id.as_deref().filter(|_| action == "events");
                let has_cursors =
                    matches!(source, Source::Topic(_)) && options.subscription.is_none();
                let cursor = resumed.or(options.after.as_deref()).filter(|_| has_cursors);
                self.maker(inbox(&source).or(cursor)?)
            }),
        })
    }

    /// For what has to be done in one step, and so in one gateway.
    fn maker_of_all<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<Option<Location>> {
        let mut makers = texts.filter_map(|text| self.secret.open(mark::split(text).1));
        let first = makers.next();
        if makers.any(|other| Some(&other) != first.as_ref()) {
            return Err(Kind::UnsupportedByBroker.because(
                "one step cannot use the receipts or inboxes of several gateways; lease the \
                 messages with one receive, or acknowledge them apart",
            ));
        }
        Ok(first.filter(|maker| *maker != self.own))
    }

    /// None if the owner is gone.
    async fn forward(
        self: &Arc<Self>,
        owner: &Location,
        call: &mut Box<Call>,
        body: Bytes,
    ) -> Result<Option<Response>> {
        let Some(original) = &call.original else { return Ok(None) };
        let (action, options) = (call.action(), &call.head.options);
        let only_reads = matches!(action, "consumption" | "events");
        let waits = only_reads || action == "request" && options.timeout != Some(Duration::ZERO);
        if waits {
            call.exchange.cancel_on_hangup();
        }
        let attempt = async || {
            let mut request = self.copy(owner, original).body(body.clone());
            // Made first, so that the owner hears of a client that goes at any moment.
            let claim = (waits && action != "events").then(|| self.claim(owner));
            if let Some(claim) = &claim {
                request = request.header(HANDOVER, &claim.receipt().0);
            }
            let wait = options.wait.or(options.timeout).unwrap_or_default();
            Result::<_>::Ok(self.send(owner, request, wait).await?.map(|answer| (answer, claim)))
        };
        let attempts = async {
            // Further attempts tell a gateway that has died from a connection that broke. One that
            // is dying may still accept a connection for a moment.
            for pause in [0, 20, 100, 500].map(Duration::from_millis) {
                match attempt().await {
                    Err(error) if only_reads && error.kind == Kind::OutcomeUnknown => {}
                    answer => return answer,
                }
                tokio::time::sleep(pause).await;
            }
            attempt().await
        };
        let answer = tokio::select! {
            answer = attempts => answer?,
            () = call.app.gateway.stopped(), if action == "consumption" => {
                let cursor = options.after.as_deref().map(|after| [(headers::CURSOR, after)]);
                return Ok(Some((cursor, respond::no_content()).into_response()));
            }
        };
        Ok(answer.map(|(response, claim)| pass_on(call, response, claim)))
    }

    /// A receive's `ack` is a step of its own, so only that goes to the receipt's gateway, and an ack
    /// is never passed further. Returns its refusal, if any.
    async fn ack_first(&self, call: &mut Box<Call>) -> Result<Option<Response>> {
        let receipt = call.head.options.ack.as_deref().filter(|_| call.action() == "consumption");
        let Some((receipt, owner)) = receipt.and_then(|one| Some((one, self.maker(one)?))) else {
            return Ok(None);
        };
        // A receive that would be refused acknowledges nothing.
        call.app.gateway.unsubscribed(&call.caller, &call.source()?, &call.head.options)?;
        let receipt = utf8_percent_encode(receipt, NON_ALPHANUMERIC);
        let mut request = self.request(&owner, Method::POST, &format!("/jms/ack/{receipt}"));
        if let Some(credential) = call.original.as_ref().and_then(|o| o.headers.get(AUTHORIZATION))
        {
            request = request.header(AUTHORIZATION, credential);
        }
        match self.send(&owner, request, Duration::ZERO).await? {
            Some(done) if done.status() == StatusCode::NO_CONTENT => {
                call.head.options.ack = None;
                Ok(None)
            }
            refusal => Ok(refusal.map(|refusal| pass_on(call, refusal, None))),
        }
    }
}
