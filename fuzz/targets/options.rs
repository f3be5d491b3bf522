//! Any query, headers and body make a send or a refusal. The input is a query, header lines, an
//! empty line and the body.

#![no_main]

use http::{HeaderMap, HeaderName, HeaderValue};
use jmsgate::message::{Address, MessageId, Timestamp};
use jmsgate::wire::envelope::Envelope;
use jmsgate::wire::options::Opt;
use jmsgate::wire::{Head, Limits, Submission, headers};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.split(|byte| *byte == b'\n');
    let Ok(query) = str::from_utf8(lines.next().unwrap_or_default()) else { return };
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        Some((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(&value[1..]).ok()?))
    };
    let fields: HeaderMap = lines.by_ref().map_while(header).collect();
    let body = lines.collect::<Vec<_>>().join(&b'\n');
    let (mut head, limits) = (Head::default(), Limits::default());
    let submission = head.read(Some(query), &fields, Opt::ALL, &limits).and_then(|()| {
        Submission::of_send(Address::parse("queue/q")?, &head, body.into(), &limits)
    });
    for draft in submission.map(|submission| submission.drafts).unwrap_or_default() {
        if let Ok(message) = draft.stamp(MessageId(1), Timestamp(1)) {
            // What was accepted must also be deliverable, with headers or as an envelope.
            let envelope = Envelope::delivered(&message, 1, None);
            assert!(
                headers::of_message(envelope, 3072).is_some() || !envelope.to_json().is_empty()
            );
        }
    }
});
