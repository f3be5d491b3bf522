//! Messages as they arrive: one buffer of JSON, and envelopes that borrow from it.

use std::borrow::Cow;
use std::ops::Deref;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use reqwest::Response;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Error, Result, call};
use crate::wire::content;
use crate::wire::headers::CURSOR;

const UNREADABLE: Error = Error::Foreign(StatusCode::OK.as_u16());

/// An answer that lists messages. It is not parsed yet, so that another thread can do that while
/// the next one is fetched.
#[derive(Debug, Default)]
pub struct Page {
    json: Option<Vec<u8>>,
    /// On a topic with no subscription, where the next receive goes on from.
    pub cursor: Option<String>,
}

impl Page {
    pub(super) async fn read(response: Response) -> Result<Self> {
        let cursor = call::header(&response, &CURSOR);
        let json = match response.status() {
            StatusCode::NO_CONTENT => None,
            _ => Some(call::body(response).await?),
        };
        Ok(Self { json, cursor })
    }

    /// Whether a receive found nothing.
    pub fn is_empty(&self) -> bool {
        self.json.is_none()
    }

    /// The size of the answer in bytes.
    pub fn size(&self) -> usize {
        self.json.as_ref().map_or(0, Vec::len)
    }

    pub fn parse(&self) -> Result<Messages<'_>> {
        let Some(json) = &self.json else { return Ok(Messages::default()) };
        // Checked once here, the strings need no check of their own.
        let json = content::utf8(json).ok_or(UNREADABLE)?;
        serde_json::from_str(json).map_err(|_| UNREADABLE)
    }
}

/// A page whose head has come. Its messages are taken, so no later receive can get ahead of them.
pub struct Arriving {
    page: Page,
    /// If the body is still to come, and its size.
    unread: Option<(Response, usize)>,
}

impl Arriving {
    /// A body of unknown size is read at once, so that a caller can always bound its memory.
    pub(super) async fn start(response: Response) -> Result<Self> {
        let Some(size @ 1..) = response.content_length() else {
            return Page::read(response).await.map(Self::from);
        };
        let page = Page { json: None, cursor: call::header(&response, &CURSOR) };
        Ok(Self { page, unread: Some((response, size as usize)) })
    }

    /// The size of the answer in bytes, which is 0 if a receive found nothing.
    pub fn size(&self) -> usize {
        self.unread.as_ref().map_or(self.page.size(), |(_, size)| *size)
    }

    pub fn cursor(&self) -> Option<&str> {
        self.page.cursor.as_deref()
    }

    pub async fn read(self) -> Result<Page> {
        match self.unread {
            Some((response, _)) => Page::read(response).await,
            None => Ok(self.page),
        }
    }
}

impl From<Page> for Arriving {
    fn from(page: Page) -> Self {
        Self { page, unread: None }
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct Messages<'a> {
    #[serde(borrow)]
    pub messages: Vec<Envelope<'a>>,
    /// When browsing, the `after` of the next page, if there is one.
    pub next: Option<String>,
}

/// A string that is borrowed unless it had escapes. Within an `Option`, serde never borrows a
/// plain `Cow`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

macro_rules! envelope {
    ($($member:ident: $type:ty,)+) => {
        /// A message, and what is known about its delivery.
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct Envelope<'a> {
            #[serde(borrow)]
            pub id: Str<'a>,
            pub destination: Str<'a>,
            pub message_type: Str<'a>,
            pub timestamp: Str<'a>,
            pub priority: u8,
            pub persistent: bool,
            pub delivery_count: u32,
            /// It entitles its holder to settle the message, so it is never written out.
            #[serde(skip_serializing)]
            pub receipt: Option<Str<'a>>,
            $(#[serde(borrow, skip_serializing_if = "Option::is_none")] pub $member: Option<$type>,)+
        }
    };
}

envelope! {
    content_type: Str<'a>,
    correlation_id: Str<'a>,
    reply_to: Str<'a>,
    r#type: Str<'a>,
    group: Str<'a>,
    expires: Str<'a>,
    traceparent: Str<'a>,
    properties: &'a RawValue,
    cursor: Str<'a>,
    state: Str<'a>,
    deliver_at: Str<'a>,
    lease_ends: Str<'a>,
    body: Str<'a>,
    body_base64: Str<'a>,
}

impl Envelope<'_> {
    /// A receipt that outlives the page, if the message is leased.
    pub fn receipt(&self) -> Option<String> {
        self.receipt.as_deref().map(str::to_owned)
    }

    /// The body as it was sent.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        match &self.body_base64 {
            Some(text) => BASE64_STANDARD.decode(&**text).map(Cow::Owned).map_err(|_| UNREADABLE),
            None => Ok(self.body.as_deref().unwrap_or_default().as_bytes().into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;
    use crate::wire::envelope;
    use crate::wire::options::Shape;

    #[test]
    fn every_member_that_the_gateway_writes_is_kept_but_the_receipt() {
        let written = envelope::fields().filter(|field| field.shape != Shape::Duration);
        let mut members = Map::from_iter(written.map(|field| {
            let value = match field.shape {
                Shape::Flag => json!(true),
                Shape::Whole { .. } => json!(1),
                _ => json!(field.name),
            };
            (field.name.to_owned(), value)
        }));
        let text = Value::from(members.clone()).to_string();
        let envelope: Envelope<'_> = serde_json::from_str(&text).unwrap();
        assert!(matches!(envelope.body, Some(Str(Cow::Borrowed("body")))));
        members.remove("receipt");
        assert_eq!(serde_json::to_value(&envelope).unwrap(), Value::from(members));
    }
}
