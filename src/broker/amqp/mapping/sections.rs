//! An AMQP message, split into its sections.

use bytes::Bytes;

use super::codec::{self, Item};

const HEADER: u8 = 0x70;
const ANNOTATIONS: u8 = 0x72;
const PROPERTIES: u8 = 0x73;
const APPLICATION_PROPERTIES: u8 = 0x74;
pub const DATA: u8 = 0x75;
pub const SEQUENCE: u8 = 0x76;
pub const VALUE: u8 = 0x77;

/// The descriptors' other spelling, from [`HEADER`] on.
const NAMES: [&str; 9] = [
    "amqp:header:list",
    "amqp:delivery-annotations:map",
    "amqp:message-annotations:map",
    "amqp:properties:list",
    "amqp:application-properties:map",
    "amqp:data:binary",
    "amqp:amqp-sequence:list",
    "amqp:amqp-value:*",
    "amqp:footer:map",
];

/// The fields of the header section and then of the properties section, in their order there.
#[derive(Clone, Copy)]
pub enum Field {
    Durable,
    Priority,
    Ttl,
    FirstAcquirer,
    DeliveryCount,
    MessageId,
    UserId,
    To,
    Subject,
    ReplyTo,
    CorrelationId,
    ContentType,
    ExpiryTime = 13,
    CreationTime,
    GroupId,
}

const HEADER_FIELDS: usize = 5;
const FIELDS: usize = HEADER_FIELDS + 13;

type Pairs<'a> = Vec<(Item<'a>, Item<'a>)>;

/// Delivery annotations and the footer are left out, as they are meant for one hop.
#[derive(Clone)]
pub struct Sections<'a> {
    fields: [Item<'a>; FIELDS],
    pub annotations: Pairs<'a>,
    pub properties: Pairs<'a>,
    /// Each part with its descriptor.
    pub body: Vec<(u8, Item<'a>)>,
}

impl<'a> Sections<'a> {
    pub fn new() -> Self {
        let (annotations, properties, body) = Default::default();
        Self { fields: [Item::Null; FIELDS], annotations, properties, body }
    }

    pub fn read(mut bytes: &'a [u8]) -> Option<Self> {
        let mut sections = Self::new();
        while !bytes.is_empty() {
            let (descriptor, content) = codec::take(&mut bytes)?.described()?;
            let code = match descriptor {
                Item::Symbol(name) => (HEADER..).zip(NAMES).find(|(_, known)| *known == name)?.0,
                code => code.integer()?.try_into().ok()?,
            };
            let (header, properties) = sections.fields.split_at_mut(HEADER_FIELDS);
            let fill = |fields: &mut [Item<'a>]| {
                fields.iter_mut().zip(content.list()?).for_each(|(field, item)| *field = item);
                Some(())
            };
            match code {
                DATA | SEQUENCE | VALUE => sections.body.push((code, content)),
                _ if content == Item::Null => {}
                HEADER => fill(header)?,
                PROPERTIES => fill(properties)?,
                ANNOTATIONS => sections.annotations = content.map()?,
                APPLICATION_PROPERTIES => sections.properties = content.map()?,
                _ => {}
            }
        }
        Some(sections)
    }

    pub fn get(&self, field: Field) -> Item<'a> {
        self.fields[field as usize]
    }

    pub fn set(&mut self, field: Field, item: impl Into<Option<Item<'a>>>) {
        self.fields[field as usize] = item.into().unwrap_or(Item::Null);
    }

    pub fn annotation(&self, name: &str) -> Item<'a> {
        find(&self.annotations, name)
    }

    pub fn annotate(&mut self, name: &'a str, item: impl Into<Option<Item<'a>>>) {
        self.annotations.extend(item.into().map(|item| (Item::Symbol(name), item)));
    }

    pub fn write(&self) -> Bytes {
        let size = |(_, part): &(u8, Item<'_>)| match part {
            Item::Binary(bytes) | Item::Encoded(bytes) => bytes.len(),
            other => other.text().map_or(0, str::len),
        };
        let mut out = Vec::with_capacity(384 + self.body.iter().map(size).sum::<usize>());
        let put_fields = |out: &mut Vec<u8>, code, fields: &[Item<'_>]| {
            let used = fields.iter().rposition(|field| *field != Item::Null).map_or(0, |n| n + 1);
            codec::put_descriptor(out, code);
            codec::put_list(out, fields.iter().copied().take(used));
        };
        let put_pairs = |out: &mut Vec<u8>, code, pairs: &Pairs<'_>| {
            if !pairs.is_empty() {
                codec::put_descriptor(out, code);
                codec::put_map(out, pairs.iter().copied());
            }
        };
        let (header, properties) = self.fields.split_at(HEADER_FIELDS);
        put_fields(&mut out, HEADER, header);
        put_pairs(&mut out, ANNOTATIONS, &self.annotations);
        put_fields(&mut out, PROPERTIES, properties);
        put_pairs(&mut out, APPLICATION_PROPERTIES, &self.properties);
        for (code, part) in &self.body {
            codec::put_descriptor(&mut out, *code);
            part.put(&mut out);
        }
        out.into()
    }
}

/// The value under `name`, or null.
pub fn find<'a>(pairs: &[(Item<'a>, Item<'a>)], name: &str) -> Item<'a> {
    pairs.iter().find(|(key, _)| key.text() == Some(name)).map_or(Item::Null, |(_, value)| *value)
}
