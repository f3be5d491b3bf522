//! The bodies that ask for a change: a message, a batch, a transaction or a list of receipts.

use bytes::Bytes;

use super::options::Batch;
use super::{Bound, Draft, Head, Limits, content, envelope, json, suggest, within};
use crate::error::{Error, Kind, Result};
use crate::message::{Address, Message, Text};

/// What a message of a batch may take beyond its share of the batch's limit.
const OVERHEAD_BYTES: usize = size_of::<Message>() + 512;
const JSON_LINES: [&str; 2] = ["application/x-ndjson", "application/jsonl"];

/// Sends and acknowledgements that a client asks for together.
#[derive(Debug, Default)]
pub struct Submission {
    /// From the path. A transaction has none.
    pub address: Option<Address>,
    pub drafts: Vec<Draft>,
    pub acks: Vec<String>,
    pub idempotency_key: Option<Text>,
}

impl Submission {
    /// How large the body of a send with this head may be.
    pub fn bound(head: &Head, limits: &Limits) -> Bound {
        if head.options.batch.is_some() || is_envelope(head) {
            limits.batch()
        } else {
            limits.message()
        }
    }

    pub fn of_send(address: Address, head: &Head, body: Bytes, limits: &Limits) -> Result<Self> {
        let drafts = match head.options.batch {
            Some(Batch::Json) => read_envelopes(json::text(&body)?, Some(&address), head, limits)?,
            Some(Batch::Lines) => read_lines(&body, &address, head, limits)?,
            None if is_envelope(head) => {
                vec![envelope::read(json::text(&body)?, Some(&address), head, limits)?]
            }
            None => {
                let mut draft = blank(&address, head, limits)?;
                draft.fill(head.content_type.clone(), head.options.message_type, body, limits)?;
                vec![draft]
            }
        };
        Ok(Self {
            address: Some(address),
            drafts,
            acks: head.options.ack.as_deref().map(String::from).into_iter().collect(),
            idempotency_key: head.idempotency_key.clone(),
        })
    }

    pub fn of_transaction(head: &Head, body: &[u8], limits: &Limits) -> Result<Self> {
        let (mut drafts, mut acks) = (None, None);
        json::members(json::text(body)?, |name, value| {
            match name {
                "send" | "ack" if value == "null" => {}
                "send" if drafts.is_none() => {
                    drafts = Some(read_envelopes(value, None, head, limits)?);
                }
                "ack" if acks.is_none() => acks = Some(read_strings(value, limits)?),
                _ => return Err(stray_member(name, &["send", "ack"])),
            }
            Ok(())
        })?;
        Ok(Self {
            address: None,
            drafts: drafts.unwrap_or_default(),
            acks: acks.unwrap_or_default(),
            idempotency_key: head.idempotency_key.clone(),
        })
    }
}

/// Reads only the receipts of a transaction.
pub fn read_acks(body: &[u8], limits: &Limits) -> Result<Vec<String>> {
    let mut acks = Vec::new();
    json::members(json::text(body)?, |name, value| {
        if name == "ack" && value != "null" {
            acks = read_strings(value, limits)?;
        }
        Ok(())
    })?;
    Ok(acks)
}

/// Reads `{"receipts":[…]}`.
pub fn read_receipts(body: &[u8], limits: &Limits) -> Result<Vec<String>> {
    let mut receipts = None;
    if !body.is_empty() {
        json::members(json::text(body)?, |name, value| {
            if name != "receipts" || receipts.is_some() {
                return Err(stray_member(name, &["receipts"]));
            }
            receipts = Some(read_strings(value, limits)?);
            Ok(())
        })?;
    }
    let why = r#"no receipt is given; put one in the path, or send {"receipts":[…]}"#;
    receipts.ok_or_else(|| Kind::BadBody.because(why))
}

/// This is how a message with long headers is received, and so how it is forwarded.
fn is_envelope(head: &Head) -> bool {
    content::is(head.content_type.as_deref(), content::ENVELOPE)
}

fn blank(address: &Address, head: &Head, limits: &Limits) -> Result<Draft> {
    let mut draft = Draft::new(address.clone(), head.traceparent.clone());
    draft.apply(&head.options, limits)?;
    Ok(draft)
}

fn read_envelopes(
    array: &str,
    address: Option<&Address>,
    head: &Head,
    limits: &Limits,
) -> Result<Vec<Draft>> {
    let mut batch = Drafts::default();
    json::elements(array, |text| {
        let draft = envelope::read(text, address, head, limits);
        let index = batch.drafts.len();
        batch.push(draft.map_err(|e| within(format!("the envelope at index {index}"), e))?, limits)
    })?;
    Ok(batch.drafts)
}

fn read_lines(body: &[u8], address: &Address, head: &Head, limits: &Limits) -> Result<Vec<Draft>> {
    let declared = head.content_type.as_deref();
    if content::is_utf16(declared, body) {
        return Err(Kind::BadBody.because("lines in UTF-16 are not supported; save them as UTF-8"));
    }
    let is_json = JSON_LINES.into_iter().any(|json_lines| content::is(declared, json_lines));
    let content_type = if is_json { Some(content::JSON.into()) } else { head.content_type.clone() };
    let blank = blank(address, head, limits)?;

    let body = body.strip_prefix(json::BYTE_ORDER_MARK).unwrap_or(body);
    let mut batch = Drafts::default();
    let mut start = 0;
    for (index, end) in memchr::memchr_iter(b'\n', body).chain([body.len()]).enumerate() {
        let line = body.get(start..end).unwrap_or_default();
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        start = end + 1;
        if line.is_empty() {
            continue;
        }
        let mut draft = blank.clone();
        // A slice would keep the whole batch in memory for as long as any one of its messages.
        let line = Bytes::copy_from_slice(line);
        draft
            .fill(content_type.clone(), head.options.message_type, line, limits)
            .map_err(|error| within(format!("line {}", index + 1), error))?;
        batch.push(draft, limits)?;
    }
    Ok(batch.drafts)
}

/// Each message gets its own copy of the request's options, so a short request can make a large
/// batch. The limit applies to what it grows to.
#[derive(Default)]
struct Drafts {
    drafts: Vec<Draft>,
    bytes: usize,
}

impl Drafts {
    fn push(&mut self, draft: Draft, limits: &Limits) -> Result<()> {
        limits.batch_entries().check(self.drafts.len() + 1)?;
        self.bytes += draft.message.footprint().saturating_sub(OVERHEAD_BYTES);
        let counted = |error| within("with the options of each message counted", error);
        limits.batch().check(self.bytes).map_err(counted)?;
        self.drafts.push(draft);
        Ok(())
    }
}

fn read_strings(array: &str, limits: &Limits) -> Result<Vec<String>> {
    let mut strings = Vec::new();
    json::elements(array, |text| {
        let index = strings.len();
        limits.batch_entries().check(index + 1)?;
        let text = json::string(text).map_err(|e| within(format!("the receipt at {index}"), e))?;
        strings.push(text.into_owned());
        Ok(())
    })?;
    Ok(strings)
}

fn stray_member(name: &str, known: &[&str]) -> Error {
    Kind::BadBody.because(if known.contains(&name) {
        format!("the member {name:?} is given twice; give it once")
    } else {
        format!("the member {name:?} is not known; {}", suggest(name, known.iter().copied()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::options::Opt;

    fn send(query: &str, body: &[u8], limits: &Limits) -> Result<Vec<Draft>> {
        let mut head = Head::default();
        head.read(Some(query), &http::HeaderMap::new(), Opt::ALL, limits)?;
        let address = Address::parse("queue/q")?;
        Ok(Submission::of_send(address, &head, Bytes::copy_from_slice(body), limits)?.drafts)
    }

    #[test]
    fn lines_are_the_same_however_they_were_saved() {
        for body in ["a\nb c", "\u{feff}a\r\n\r\nb c\r\n"] {
            let drafts = send("batch=lines", body.as_bytes(), &Limits::default()).unwrap();
            let bodies: Vec<_> = drafts.iter().map(|draft| &draft.message.body).collect();
            assert_eq!(bodies, ["a", "b c"]);
        }
    }

    #[test]
    fn an_envelope_overrides_the_defaults_one_by_one() {
        let query = "batch=json&priority=1&ttl=1s&property.a=1&property.b=1";
        let body = br#"[{"expires":"1970-01-01T00:00:01Z","properties":{"b":2},"body":1.50}]"#;
        let [draft] = &send(query, body, &Limits::default()).unwrap()[..] else { panic!() };
        let Draft { message, ttl, .. } = draft;
        assert_eq!((message.priority, *ttl, message.expires.unwrap().0), (1, None, 1000));
        assert_eq!(
            message.properties,
            crate::wire::properties::read(r#"{"a":"1","b":2}"#).unwrap()
        );
        assert_eq!(message.body, "1.50");
    }

    #[test]
    fn defaults_cannot_multiply_past_the_limit_of_a_batch() {
        let limits = Limits { batch_bytes: 10_000, ..Limits::default() };
        let query = format!("batch=lines&type={}", "t".repeat(4000));
        assert!(send(&query, b"a\nb", &limits).is_ok());
        assert_eq!(send(&query, b"a\nb\nc\nd", &limits).unwrap_err().kind, Kind::TooLarge);
    }
}
