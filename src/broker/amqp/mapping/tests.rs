use bytes::Bytes;
use fe2o3_amqp::types::messaging::message::__private::{Deserializable, Serializable};
use fe2o3_amqp::types::messaging::{self, AmqpValue, Body};
use fe2o3_amqp::types::primitives::Value as AmqpItem;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::inbound::UNMAPPED;
use super::*;
use crate::broker::amqp::dialect::{ACTIVEMQ, ARTEMIS, RABBITMQ};
use crate::message::{Message, MessageId, Source, Timestamp, Value};
use crate::wire::content;

fn queue() -> Address {
    Address::parse("queue/q").unwrap()
}

fn mapping<'a>(dialect: &'static Dialect, seal: &'a Seal) -> Mapping<'a> {
    Mapping { dialect, seal, allow_broker_names: false }
}

fn decode(payload: impl Into<Bytes>) -> Incoming {
    let seal = &Seal::new(None).unwrap();
    mapping(&ARTEMIS, seal).decode(&payload.into(), &Source::from(&queue()))
}

fn encode(message: &Message) -> Bytes {
    let seal = &Seal::new(None).unwrap();
    mapping(&ARTEMIS, seal).encode(message, &ARTEMIS.queue("q"), true).unwrap()
}

fn sample(message_type: MessageType, content_type: Option<&str>, body: &'static str) -> Message {
    let values = [
        Value::Boolean(true),
        Value::Byte(-1),
        Value::Short(-2),
        Value::Int(-3),
        Value::Long(-4),
        Value::Float(0.5),
        Value::Double(0.25),
        Value::String("é".repeat(200).into()),
    ];
    Message {
        message_type,
        content_type: content_type.map(Into::into),
        body: body.into(),
        priority: 7,
        expires: Some(Timestamp(9_000)),
        correlation_id: Some("c".into()),
        reply_to: Some(Address::parse("topic/replies").unwrap()),
        jms_type: Some("t".into()),
        group: Some("g".into()),
        traceparent: Some(format!("00-{:032x}-{:016x}-01", 1, 2).into()),
        properties: (0..).zip(values).map(|(n, value)| (format!("p{n}").into(), value)).collect(),
        ..Message::new(MessageId::generate(), queue(), Timestamp(1_000))
    }
}

fn samples() -> [Message; 9] {
    [
        (MessageType::Message, None, ""),
        (MessageType::Text, Some(content::TEXT), "é"),
        (MessageType::Text, Some(content::JSON), "{}"),
        (MessageType::Bytes, None, "\0"),
        (MessageType::Bytes, Some("image/png"), "\0"),
        (MessageType::Bytes, Some("text/plain"), "sent as bytes"),
        (MessageType::Map, Some(content::MAP), r#"{"a":null,"b":{"bytes":"AA=="},"c":{"long":1}}"#),
        (
            MessageType::Stream,
            Some(content::STREAM),
            r#"[{"char":"é"},1.5,{"bytes":"AP8="},{"short":2}]"#,
        ),
        (MessageType::Object, Some(content::OBJECT), "opaque"),
    ]
    .map(|(message_type, content_type, body)| sample(message_type, content_type, body))
}

#[test]
fn every_type_header_and_property_comes_back_as_it_went() {
    for message in samples() {
        assert_eq!(*decode(encode(&message)).message, message);
    }
}

#[test]
fn another_implementation_reads_what_we_write_and_we_read_what_it_writes() {
    for message in samples() {
        let Deserializable::<messaging::Message<Body<AmqpItem>>>(theirs) =
            serde_amqp::from_slice(&encode(&message)).unwrap();
        let rewritten = serde_amqp::to_vec(&Serializable(theirs)).unwrap();
        assert_eq!(*decode(rewritten).message, message);
    }
}

#[test]
fn text_in_another_charset_comes_back_as_utf8() {
    let message = sample(MessageType::Text, Some("text/csv; charset=ISO-8859-1"), "");
    let back = decode(encode(&Message { body: vec![0xe9].into(), ..message })).message;
    assert_eq!(back.body, "é");
    assert_eq!(back.content_type.as_deref(), Some("text/csv;charset=UTF-8"));
}

#[test]
fn a_foreign_id_is_kept_and_a_missing_one_is_the_same_each_time() {
    let mut message = sample(MessageType::Message, None, "");
    message.set_id_text("ID:host-1:2");
    assert_eq!(decode(encode(&message)).message.provider_id.as_deref(), Some("ID:host-1:2"));

    let id = |body: &str, delivery_count| {
        let header = messaging::Header { delivery_count, ..Default::default() };
        let message = messaging::Message::builder().header(header).body(AmqpValue(body)).build();
        decode(serde_amqp::to_vec(&Serializable(message)).unwrap()).message.id
    };
    assert!(id("a", 0) == id("a", 1) && id("a", 0) != id("b", 0));
}

#[test]
fn what_jms_has_no_form_for_comes_whole_as_bytes_and_survives_dead_lettering() {
    let number = vec![0x00, 0x53, 0x77, 0x71, 0, 0, 0, 7];
    let deeply_described = vec![0x00; 1 << 20];
    for payload in [number, deeply_described, b"not AMQP".to_vec()] {
        let message = decode(payload.clone()).message;
        assert_eq!((message.content_type.as_deref(), &*message.body), (Some(UNMAPPED), &*payload));
        let origin = Source::from(&queue());
        let copy = Change::DeadLetter { reason: "why".into(), origin }.apply(&payload);
        assert!(decode(copy).message.body.ends_with(&payload));
    }
}

#[test]
fn a_dead_letter_that_is_moved_back_is_the_message_less_its_expiry() {
    let message = sample(MessageType::Text, Some(content::TEXT), "job");
    let topics = crate::message::Pattern::new("a.>").unwrap();
    let origin = Source::Subscription(topics, Name::new("s").unwrap());
    let change = Change::DeadLetter { reason: "why".into(), origin: origin.clone() };
    let dead = change.apply(&encode(&message));
    assert_eq!(decode(dead.clone()).origin, Some(origin));
    let back = Change::Move.apply(&dead);
    assert!(!back.windows(DUPLICATE_ID.len()).any(|part| part == DUPLICATE_ID.as_bytes()));
    assert_eq!(*decode(back).message, Message { expires: None, ..message });
}

#[test]
fn an_inbox_address_names_its_node_and_cannot_be_made_up() {
    let (seal, other) = (&Seal::new(None).unwrap(), &Seal::new(None).unwrap());
    for (dialect, address) in [
        (&ARTEMIS, "temp-queue://0f3a"),
        (&ACTIVEMQ, "temp-topic://ID:host-1:1:1"),
        (&RABBITMQ, "/queues/amq.gen-x"),
        (&RABBITMQ, "/exchanges/replies/key"),
    ] {
        let mapping = mapping(dialect, seal);
        let inbox = mapping.address(address, None, ".mark", Some("a/b")).unwrap();
        assert!(inbox.kind() == "inbox" && inbox.name().ends_with("/a/b"), "{inbox}");
        assert!(address.ends_with(&mapping.node(&inbox).unwrap().address));
        assert_eq!(self::mapping(dialect, other).node(&inbox), Err(inbox_gone()));
    }
}

#[test]
fn a_string_in_javas_variant_of_utf_8_is_read() {
    let read = |bytes: &[u8]| {
        let encoded = [&[0xa1, bytes.len() as u8], bytes].concat();
        super::codec::take(&mut &encoded[..]).unwrap().java_text()
    };
    assert_eq!(read(b"a\xc3\xa9\xc0\x80\xed\xa0\xbd\xed\xb9\x82").unwrap(), "aé\0🙂");
    for broken in [&b"\xed\xa0\xbd"[..], b"\xc3", b"\xc3a", b"\x80", b"\xff"] {
        assert_eq!(read(broken), None, "{broken:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_damaged_message_is_still_delivered_and_copied(which in 0..9_usize, at: usize, byte: u8) {
        let mut payload = encode(&samples()[which]).to_vec();
        let at = at % payload.len();
        payload[at] = byte;
        for damaged in [&payload[..], &payload[..at]] {
            let copy = Change::Renew { attempts: 3 }.apply(damaged);
            prop_assert_eq!(&decode(damaged.to_vec()).message.destination, &queue());
            prop_assert_eq!(decode(copy).attempts, 3);
        }
    }
}
