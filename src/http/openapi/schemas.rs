//! The schemas of bodies. Those that have a Rust type are derived from it.

use utoipa::openapi::schema::{AnyOfBuilder, SchemaType};
use utoipa::openapi::{
    ArrayBuilder, Components, ComponentsBuilder, KnownFormat, ObjectBuilder, Ref, SchemaFormat,
    Type,
};

use crate::wire::documents::{
    Backoff, Capabilities, Count, Destination, Destinations, Failure, Failures, Health, NewInbox,
    Pong, Settings, Ticket,
};
use crate::wire::envelope;
use crate::wire::options::Shape;
use crate::wire::problem::Problem;

pub fn all() -> Components {
    let envelopes = || ArrayBuilder::new().items(Ref::from_schema_name("Envelope"));
    let strings = || ArrayBuilder::new().items(typed(Type::String));
    let messages = object("Envelopes, and when browsing the `after` of the next page.")
        .property("messages", envelopes())
        .required("messages")
        .property("next", typed(Type::String));
    let sent = object("The ids of the messages, in order.")
        .property("count", typed(Type::Integer))
        .required("count")
        .property("ids", strings())
        .required("ids");
    let transaction = object("Envelopes with a `destination`, and receipts.")
        .property("send", envelopes())
        .property("ack", strings());
    let receipts =
        object("Receipts to settle.").property("receipts", strings()).required("receipts");
    let bytes = typed(Type::String).format(Some(SchemaFormat::KnownFormat(KnownFormat::Binary)));
    let any_json = typed(SchemaType::AnyValue).description(Some("The body of one message."));
    let receive_body = AnyOfBuilder::new().item(Ref::from_schema_name("Messages")).item(any_json);
    ComponentsBuilder::new()
        .schema("Envelope", envelope())
        .schema("Messages", messages)
        .schema("Sent", sent)
        .schema("Transaction", transaction)
        .schema("Receipts", receipts)
        .schema("Bytes", bytes.description(Some("A body, as it is.")))
        .schema("ReceiveBody", receive_body.description(Some("With `max`, envelopes.")))
        .schema_from::<Backoff>()
        .schema_from::<Capabilities>()
        .schema_from::<Count>()
        .schema_from::<Destination>()
        .schema_from::<Destinations>()
        .schema_from::<Failure>()
        .schema_from::<Failures>()
        .schema_from::<Ticket>()
        .schema_from::<Health>()
        .schema_from::<NewInbox>()
        .schema_from::<Pong>()
        .schema_from::<Problem>()
        .schema_from::<Settings>()
        .build()
}

fn envelope() -> ObjectBuilder {
    envelope::fields().fold(object("A message as JSON."), |envelope, field| {
        let schema = match (field.name, field.shape) {
            ("body", _) => typed(SchemaType::AnyValue),
            (_, Shape::Properties) => typed(Type::Object),
            (_, shape) => of_parameter(shape),
        };
        let schema = schema.description(Some(field.about));
        let schema = if field.only_received { schema.read_only(true) } else { schema };
        envelope.property(field.name, schema)
    })
}

pub fn of_parameter(shape: Shape) -> ObjectBuilder {
    let text = typed(Type::String);
    match shape {
        Shape::Text => text,
        Shape::Flag => typed(Type::Boolean),
        Shape::Whole { min, max } => typed(Type::Integer).minimum(Some(min)).maximum(Some(max)),
        Shape::Duration => text.pattern(Some("^(0|[0-9]+(ms|s|m|h|d))$")),
        Shape::Time => text.format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime))),
        Shape::Choice(names) => text.enum_values(Some(names.iter().copied())),
        Shape::Properties => text.content_media_type("application/json"),
    }
}

fn object(about: &str) -> ObjectBuilder {
    typed(Type::Object).description(Some(about))
}

fn typed(schema_type: impl Into<SchemaType>) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(schema_type)
}
