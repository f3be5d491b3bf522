//! Typed message properties.

use crate::support::*;

async fn round_trip(queue: &Destination, properties: &Value) -> Answer {
    queue.send("x").with("properties", properties).await.ok();
    queue.receive().await.carries("x")
}

#[tokio::test]
async fn every_type_keeps_its_type() {
    let gateway = Gateway::start().await;
    let properties = json!({
        "string": "123", "empty": "", "boolean": true, "double": 1.5, "wholeDouble": 2.0,
        "int": i32::MIN, "long": i64::MAX, "justLong": i64::from(i32::MAX) + 1,
        "byte": { "byte": -128 }, "short": { "short": 32767 },
        "smallLong": { "long": 5 }, "float": { "float": 0.1 },
    });
    assert_eq!(round_trip(&gateway.queue(), &properties).await.properties(), properties);
}

#[tokio::test]
async fn output_is_plain_wherever_that_keeps_the_type() {
    let gateway = Gateway::start().await;
    let tagged = json!({ "i": { "int": 5 }, "l": { "long": 1u64 << 40 }, "d": { "double": 1.5 } });
    let plain = json!({ "i": 5, "l": 1u64 << 40, "d": 1.5 });
    assert_eq!(round_trip(&gateway.queue(), &tagged).await.properties(), plain);
}

#[tokio::test]
async fn any_name_is_carried_in_ascii_and_none_becomes_a_header() {
    let gateway = Gateway::start().await;
    let properties = json!({
        "Set-Cookie": "a=b", "with space": "line\r\nbreak\u{7f}", "größe": "😀", "a": 1, "A": 2,
    });
    let received = round_trip(&gateway.queue(), &properties).await.lacks("Set-Cookie").lacks("a");
    assert!(received.header("JMS-Properties").to_lowercase().contains(r"\ud83d\ude00"));
    assert_eq!(received.properties(), properties);
}

#[tokio::test]
async fn the_header_is_plain_json_and_never_percent_decoded() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let properties = json!({ "path": "%41 100% é" });
    queue.send("x").header("JMS-Properties", properties.to_string()).await.ok();
    assert_eq!(queue.receive().await.properties(), properties);
}

#[tokio::test]
async fn a_query_parameter_adds_one_string_property() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let send = queue.send("x").with("property.MSG_ID", 123).with("property.a.b", "é&=");
    send.with("properties", json!({ "n": 5 })).await.ok();
    let expected = json!({ "MSG_ID": "123", "a.b": "é&=", "n": 5 });
    assert_eq!(queue.receive().await.properties(), expected);
}

#[tokio::test]
async fn values_that_jms_has_no_property_type_for_are_refused() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for properties in [
        "words",
        "[1]",
        r#"{"a":1"#,
        r#"{"a":null}"#,
        r#"{"a":[1]}"#,
        r#"{"a":{}}"#,
        r#"{"a":{"b":1}}"#,
        r#"{"a":{"int":1,"long":1}}"#,
        r#"{"a":{"byte":128}}"#,
        r#"{"a":{"short":-32769}}"#,
        r#"{"a":{"int":2147483648}}"#,
        r#"{"a":{"int":1.5}}"#,
        r#"{"a":9223372036854775808}"#,
        r#"{"a":{"char":"x"}}"#,
        r#"{"a":{"bytes":"AA=="}}"#,
    ] {
        queue.send("x").with("properties", properties).await.problem("bad-option");
    }
    let twice = queue.send("x").with("properties", json!({ "a": "1" })).with("property.a", 2);
    twice.await.problem("bad-option");
    queue.assert_nothing_ready().await;
}
