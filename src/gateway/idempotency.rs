//! The digests by which a broker recognises a repeated request.
//!
//! They are stored, so they must not depend on the platform or the compiler.

use ring::digest::{SHA256, digest};
use xxhash_rust::xxh3::xxh3_128;

use super::access::Caller;
use crate::broker::Idempotency;
use crate::message::{Address, Message, Value};
use crate::wire::{Draft, Submission};

/// The fingerprint is of what was asked for, not of how it was spelled.
pub fn digests(caller: &Caller, submission: &Submission) -> Option<Idempotency> {
    let caller_key = submission.idempotency_key.as_ref()?;
    let mut key = Digester::default();
    key.address(submission.address.as_ref());
    key.field(Some(caller_key));
    if let Some(name) = caller.name() {
        key.field(Some(name));
    }

    let mut fingerprint = Digester::default();
    fingerprint.number(Some(submission.drafts.len() as u64));
    for draft in &submission.drafts {
        fingerprint.draft(draft);
    }
    for receipt in &submission.acks {
        fingerprint.field(Some(receipt));
    }
    // A collision of keys would reach another caller, so that hash must resist one. A collision of
    // fingerprints only hides the caller's own mistake, and SHA-256 would halve the rate of batches.
    let key = digest(&SHA256, &key.0);
    let key = key.as_ref().iter().take(16).fold(0, |key, &byte| key << 8 | u128::from(byte));
    Some(Idempotency { key, fingerprint: xxh3_128(&fingerprint.0) })
}

#[derive(Default)]
struct Digester(Vec<u8>);

impl Digester {
    fn draft(&mut self, Draft { message, ttl, delay }: &Draft) {
        let Message {
            // A retry has its own id, time and place in a trace.
            id: _,
            provider_id: _,
            timestamp: _,
            traceparent: _,
            destination,
            message_type,
            content_type,
            body,
            priority,
            persistent,
            expires,
            deliver_at,
            correlation_id,
            reply_to,
            jms_type,
            group,
            properties,
        } = message;
        self.address(Some(destination));
        self.address(reply_to.as_ref());
        self.field(Some(message_type.name()));
        self.field(Some(xxh3_128(body).to_le_bytes()));
        self.field(Some([*priority, u8::from(*persistent)]));
        for text in [content_type, correlation_id, jms_type, group] {
            self.field(text.as_ref());
        }
        for time in [expires, deliver_at] {
            self.number(time.map(|time| time.0));
        }
        for duration in [ttl, delay] {
            self.field(duration.map(|duration| duration.as_millis().to_le_bytes()));
        }
        let mut by_name: Vec<_> = properties.iter().collect();
        by_name.sort_by_key(|(name, _)| name);
        self.number(Some(by_name.len() as u64));
        for (name, value) in by_name {
            self.field(Some(name));
            self.value(value);
        }
    }

    fn value(&mut self, value: &Value) {
        let (tag, bytes): (u8, &[u8]) = match value {
            Value::Boolean(flag) => (0, &[u8::from(*flag)]),
            Value::Byte(n) => (1, &n.to_le_bytes()),
            Value::Short(n) => (2, &n.to_le_bytes()),
            Value::Int(n) => (3, &n.to_le_bytes()),
            Value::Long(n) => (4, &n.to_le_bytes()),
            Value::Float(n) => (5, &n.to_le_bytes()),
            Value::Double(n) => (6, &n.to_le_bytes()),
            Value::String(text) => (7, text.as_bytes()),
        };
        self.0.push(tag);
        self.field(Some(bytes));
    }

    fn address(&mut self, address: Option<&Address>) {
        self.field(address.map(Address::kind));
        self.field(address.map(|address| address.name().as_bytes()));
    }

    fn number(&mut self, number: Option<u64>) {
        self.field(number.map(u64::to_le_bytes));
    }

    /// The length goes first, so that no two lists of fields give the same bytes.
    fn field(&mut self, field: Option<impl AsRef<[u8]>>) {
        let bytes = field.as_ref().map(AsRef::as_ref);
        self.0.extend(bytes.map_or(u64::MAX, |bytes| bytes.len() as u64).to_le_bytes());
        self.0.extend_from_slice(bytes.unwrap_or_default());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::options::Opt;
    use crate::wire::{Head, Limits};

    fn of(address: &str, query: &str) -> Idempotency {
        let limits = Limits::default();
        let mut head = Head { idempotency_key: Some("k".into()), ..Head::default() };
        head.read(Some(query), &http::HeaderMap::new(), Opt::ALL, &limits).unwrap();
        let address = Address::parse(address).unwrap();
        digests(
            &Caller::Trusted,
            &Submission::of_send(address, &head, "body".into(), &limits).unwrap(),
        )
        .unwrap()
    }

    #[test]
    fn an_anonymous_key_is_the_one_that_journals_already_hold() {
        assert_eq!(of("queue/q", "").key, 0xb2af9505cbcde5457c99f7a2ef131a3c);
    }

    #[test]
    fn spelling_does_not_count() {
        let spelled_out = r#"priority=4&ttl=60s&properties={"b":"2","a":"1"}"#;
        assert_eq!(of("queue/q", "ttl=1m&property.a=1&property.b=2"), of("queue/q/", spelled_out));
    }

    #[test]
    fn each_option_counts_and_the_key_belongs_to_its_address() {
        let queries = ["", "type=a", "group=a", "ack=a", "ttl=1s", "delay=1s", "property.a="];
        let mut fingerprints = queries.map(|query| of("queue/q", query).fingerprint).to_vec();
        fingerprints.sort_unstable();
        fingerprints.dedup();
        assert_eq!(fingerprints.len(), queries.len());
        assert_eq!(of("queue/q", "").key, of("queue/q", "type=a").key);
        assert_ne!(of("queue/q", "").key, of("topic/q", "").key);
    }
}
