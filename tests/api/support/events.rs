//! An open event stream, read as a browser would read it.

use super::{Destination, Request, Value};

/// What stands between two blank lines.
#[derive(Debug, Default)]
pub struct Block {
    pub id: Option<String>,
    pub event: Option<String>,
    pub data: Option<Value>,
    pub comment: Option<String>,
}

/// Dropping it closes the stream.
pub struct Events {
    pub response: reqwest::Response,
    unread: Vec<u8>,
    /// What a browser would send as `Last-Event-ID`.
    pub last_id: String,
}

impl Destination {
    pub fn events(&self) -> Request {
        self.request(http::Method::GET, "events")
    }
}

impl Request {
    /// Returns once the stream is open.
    pub async fn stream(self) -> Events {
        let response = self.begin().await.expect("a stream");
        if response.status() != 200 {
            panic!("expected a stream, not {}: {:?}", response.status(), response.text().await);
        }
        Events { response, unread: Vec::new(), last_id: String::new() }
    }
}

impl Events {
    /// `None` at a clean end.
    pub async fn block(&mut self) -> Option<Block> {
        let end = loop {
            if let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                break end;
            }
            let Some(chunk) = self.response.chunk().await.expect("more of the stream") else {
                assert!(self.unread.is_empty(), "the stream ended inside an event");
                return None;
            };
            self.unread.extend_from_slice(&chunk);
        };
        let text = String::from_utf8(self.unread.drain(..end + 2).collect()).expect("UTF-8");
        let mut block = Block::default();
        for line in text.split(['\r', '\n']).filter(|line| !line.is_empty()) {
            match line.split_once(": ") {
                Some(("", comment)) => block.comment = Some(comment.into()),
                Some(("id", id)) => block.id = Some(id.into()),
                Some(("event", event)) => block.event = Some(event.into()),
                Some(("data", data)) => block.data = Some(data.parse().expect("JSON")),
                _ => panic!("unexpected line {line:?}"),
            }
        }
        self.last_id = block.id.clone().unwrap_or(self.last_id.clone());
        Some(block)
    }

    /// The type and the data of the next event. `None` at a clean end.
    pub async fn next(&mut self) -> Option<(String, Value)> {
        loop {
            if let Block { event, data: Some(data), .. } = self.block().await? {
                return Some((event.unwrap_or("message".into()), data));
            }
        }
    }

    /// The data of the next event, which must have this type.
    pub async fn expect(&mut self, wanted: &str) -> Value {
        let (event, data) = self.next().await.expect("another event");
        assert_eq!(event, wanted, "{data}");
        data
    }

    /// The envelopes of the next events, which must have these bodies.
    pub async fn carries(&mut self, bodies: &[&str]) -> Vec<Value> {
        let mut envelopes = Vec::new();
        for body in bodies {
            let envelope = self.expect("message").await;
            assert_eq!(envelope["body"], *body);
            envelopes.push(envelope);
        }
        envelopes
    }
}
