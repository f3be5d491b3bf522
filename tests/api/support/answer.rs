//! A whole response. Its checks return it, so that they chain.

use std::fmt;

use bytes::Bytes;
use http::HeaderMap;

use super::Value;

const PROBLEMS: &[(u16, &[&str])] = &[
    (400, &["bad-option", "bad-name", "bad-body", "bad-selector"]),
    (401, &["unauthenticated"]),
    (403, &["forbidden", "origin-not-allowed", "host-not-allowed"]),
    (404, &["not-found"]),
    (405, &["method-not-allowed"]),
    (409, &["conflict"]),
    (410, &["lease-lost", "inbox-gone", "cursor-expired"]),
    (413, &["too-large"]),
    (415, &["unsupported-media-type"]),
    (422, &["idempotency-mismatch"]),
    (429, &["rate-limited", "destination-full", "limit-reached"]),
    (501, &["unsupported-by-broker"]),
    (503, &["broker-unavailable", "shutting-down"]),
    (504, &["reply-timeout"]),
    (507, &["storage-full"]),
];

pub struct Answer {
    /// What was asked, for failure messages.
    pub request: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert!(self.status == status, "expected {status}: {self:?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.is(200)
    }

    #[track_caller]
    pub fn no_content(self) -> Self {
        self.is(204)
    }

    /// A 200 with exactly this body.
    #[track_caller]
    pub fn carries(self, body: impl AsRef<[u8]>) -> Self {
        let expected = body.as_ref();
        assert!(
            self.status == 200 && self.body == expected,
            "expected 200 and {}: {self:?}",
            excerpt(expected)
        );
        self
    }

    #[track_caller]
    pub fn has(self, name: &str, value: &str) -> Self {
        assert!(self.header(name) == value, "expected {name}: {value}: {self:?}");
        self
    }

    #[track_caller]
    pub fn lacks(self, name: &str) -> Self {
        assert!(!self.headers.contains_key(name), "expected no {name}: {self:?}");
        self
    }

    /// A problem document with this code, and the status that goes with it.
    #[track_caller]
    pub fn problem(self, code: &str) -> Self {
        let (status, _) = PROBLEMS.iter().find(|(_, codes)| codes.contains(&code)).expect("a code");
        let answer = self.refused(*status);
        assert!(answer.json()["code"] == code, "expected {code}: {answer:?}");
        answer
    }

    /// A problem document with any of this status's codes.
    #[track_caller]
    pub fn refused(self, status: u16) -> Self {
        let answer = self.is(status).has("Content-Type", "application/problem+json");
        let document = answer.json();
        let code = document["code"].as_str().unwrap_or_default();
        let known = PROBLEMS.iter().any(|(of, codes)| *of == status && codes.contains(&code));
        let explained = document["detail"].as_str().is_some_and(|detail| detail.contains(' '));
        assert!(known && explained && document["status"] == status, "malformed: {answer:?}");
        assert!(status != 429 || answer.header("Retry-After").parse::<u32>().is_ok());
        answer
    }

    /// The problem's `detail` holds these words.
    #[track_caller]
    pub fn naming(self, words: &str) -> Self {
        let named = self.json()["detail"].as_str().is_some_and(|detail| detail.contains(words));
        assert!(named, "expected the detail to name {words:?}: {self:?}");
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> String {
        match self.headers.get(name).map(|value| value.to_str()) {
            Some(Ok(value)) => value.into(),
            _ => panic!("expected an ASCII {name} header: {self:?}"),
        }
    }

    #[track_caller]
    pub fn id(&self) -> String {
        self.header("JMS-Message-Id")
    }

    #[track_caller]
    pub fn receipt(&self) -> String {
        self.header("JMS-Receipt")
    }

    #[track_caller]
    pub fn properties(&self) -> Value {
        serde_json::from_str(&self.header("JMS-Properties")).expect("properties as JSON")
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}): {self:?}"),
        }
    }

    /// The envelopes of a browse, or of a receive with `max`.
    #[track_caller]
    pub fn messages(&self) -> Vec<Value> {
        match self.json()["messages"].take() {
            Value::Array(messages) if self.status == 200 => messages,
            _ => panic!("expected messages: {self:?}"),
        }
    }

    /// The answer of a batch, transaction, purge or move.
    #[track_caller]
    pub fn counts(self, count: usize) -> Self {
        assert!(self.status == 200 && self.json()["count"] == count, "expected {count}: {self:?}");
        self
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { request, status, headers, body } = self;
        write!(f, "\n> {request}\n< {status} {headers:?}\n< {}", excerpt(body))
    }
}

fn excerpt(body: &[u8]) -> String {
    format!("{} ({} bytes)", String::from_utf8_lossy(&body[..body.len().min(600)]), body.len())
}

/// One string member of each object.
#[track_caller]
pub fn column(objects: &[Value], name: &str) -> Vec<String> {
    let member = |object: &Value| match object[name].as_str() {
        Some(text) => text.to_owned(),
        None => panic!("expected a string {name} in {object}"),
    };
    objects.iter().map(member).collect()
}

#[track_caller]
pub fn bodies(envelopes: &[Value]) -> Vec<String> {
    column(envelopes, "body")
}
