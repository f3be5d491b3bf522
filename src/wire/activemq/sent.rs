//! A POST as the message that ActiveMQ would make of it.

use bytes::Bytes;

use super::parameters::{BODY, Parameters, fields, in_our_terms};
use crate::error::{Kind, Result};
use crate::message::{MessageType, Text, Value};
use crate::wire::options::{Opt, Options};
use crate::wire::{Bound, Draft, Head, Limits, Submission, content, properties, within};

const FORM: &str = "application/x-www-form-urlencoded";
const DEFAULT_PRIORITY: u8 = 5;
const DELAY: &str = "AMQ_SCHEDULED_DELAY";

/// How large the body of a POST may be. A form can be three times the size of its message.
pub fn bound(head: &Head, limits: &Limits) -> Bound {
    if is_form(head) { limits.batch() } else { limits.message() }
}

fn is_form(head: &Head) -> bool {
    content::is(head.content_type.as_deref(), FORM)
}

/// `curl -d` calls everything a form, even a line of text or JSON.
fn has_fields(body: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.$%".contains(byte);
    fields(body).any(|(name, value)| name == BODY.as_bytes() && value.is_some())
        || fields(body).all(|(name, value)| value.is_some() && name.iter().all(is_plain))
}

pub struct Posted {
    pub parameters: Parameters,
    /// The request's body, unless that was a form.
    raw: Option<Bytes>,
}

impl Posted {
    pub fn read(query: &str, head: &Head, body: Bytes, limits: &Limits) -> Result<Self> {
        let mut parameters = Parameters::of_query(query, limits)?;
        if is_form(head) && has_fields(&body) {
            parameters.add(&body, head.content_type.as_deref(), limits)?;
            return Ok(Self { parameters, raw: None });
        }
        Ok(Self { parameters, raw: Some(body) })
    }

    /// `path` is what follows `/api/message/`.
    pub fn into_submission(self, path: &str, head: &Head, limits: &Limits) -> Result<Submission> {
        let address = self.parameters.address(path)?;
        let mut draft = Draft::new(address.clone(), head.traceparent.clone());
        draft.apply(&options(&self.parameters, limits)?, limits)?;

        let field = self.parameters.pairs.into_iter().find(|(name, _)| name == BODY);
        let (content_type, body) = match (field, self.raw) {
            (Some((_, text)), _) => {
                (Some(content::TEXT.into()), text.into_boxed_str().into_boxed_bytes().into())
            }
            (None, Some(raw)) => (head.content_type.clone(), raw),
            (None, None) => (Some(content::TEXT.into()), Bytes::new()),
        };
        // ActiveMQ would make text of anything, and spoil what is not.
        let is_text = content::is_valid_text(content_type.as_deref(), &body);
        let message_type = if is_text { MessageType::Text } else { MessageType::Bytes };
        draft.fill(content_type, Some(message_type), body, limits)?;
        Ok(Submission {
            address: Some(address),
            drafts: vec![draft],
            acks: Vec::new(),
            idempotency_key: head.idempotency_key.clone(),
        })
    }
}

fn options(parameters: &Parameters, limits: &Limits) -> Result<Options> {
    let mut options = Options {
        ttl: parameters.millis("JMSTimeToLive")?,
        delay: parameters.millis(DELAY)?,
        ..Options::default()
    };
    let mut strings = Vec::new();
    for (name, value) in &parameters.pairs {
        let mut set = |option, text| options.set(option, text, limits).map_err(|e| within(name, e));
        match name.as_str() {
            "JMSCorrelationID" => set(Opt::CorrelationId, value)?,
            "JMSType" => set(Opt::Type, value)?,
            "JMSPriority" => set(Opt::Priority, value)?,
            "JMSXGroupID" => set(Opt::Group, value)?,
            "JMSReplyTo" => set(Opt::ReplyTo, &in_our_terms(value, "queue"))?,
            "JMSDeliveryMode" => {
                options.persistent = Some(value.trim().eq_ignore_ascii_case("persistent"));
            }
            // A JMS send overwrites JMSExpiration, so it never had any effect.
            "destination" | "type" | BODY | "JMSTimeToLive" | "JMSExpiration" | DELAY => {}
            _ if name.starts_with("AMQ_SCHEDULED_") => {
                return Err(Kind::UnsupportedByBroker.because(format!(
                    "{name}: a message is never repeated; send each one, with {DELAY}"
                )));
            }
            _ => strings.push((Text::from(name), Value::String(value.into()))),
        }
    }
    options.priority.get_or_insert(DEFAULT_PRIORITY);
    options.properties = Some(properties::distinct(strings)?);
    Ok(options)
}
