//! Selectors on receive, browse, purge and move. The language has its own tests.

use crate::support::*;

/// Each body is a colour and a number, and so are the properties `colour` and `n`.
async fn paint(queue: &Destination, messages: &[(&str, i32)]) {
    for (colour, n) in messages {
        let properties = json!({ "colour": colour, "n": n });
        queue.send(format!("{colour}{n}")).with("properties", properties).await.ok();
    }
}

async fn painted(gateway: &Gateway) -> Destination {
    let queue = gateway.queue();
    paint(&queue, &[("red", 1), ("blue", 2), ("red", 3), ("blue", 4)]).await;
    queue
}

const BLUE: &str = "colour = 'blue'";

#[tokio::test]
async fn a_receive_takes_what_matches_and_leaves_the_rest_in_order() {
    let gateway = Gateway::start().await;
    needs!(gateway, "selectors");
    let queue = painted(&gateway).await;
    queue.poll().with("selector", "colour = 'green' OR missing > 0").await.no_content();
    queue.receive().header("JMS-Selector", "colour LIKE 'b%25' AND n > 2").await.carries("blue4");
    let batch = queue.receive().with("selector", "n BETWEEN 2 AND 9").with("max", 1).await;
    assert_eq!(bodies(&batch.messages()), ["blue2"]);
    assert_eq!(queue.drain().await, ["red1", "red3"]);
}

#[tokio::test]
async fn an_empty_selector_selects_everything() {
    let gateway = Gateway::start().await;
    painted(&gateway).await.receive().with("selector", "").await.carries("red1");
}

#[tokio::test]
async fn matches_come_in_priority_order_however_often_the_selector_was_tried() {
    let gateway = Gateway::start().await;
    needs!(gateway, "priority-order", "selectors");
    let queue = painted(&gateway).await;
    let next_blue = queue.poll().with("selector", BLUE).with("lease", "1h");
    let first = next_blue.clone().await.carries("blue2").receipt();
    for (body, priority) in [("low", 0), ("high", 9)] {
        queue.send(body).with("property.colour", "blue").with("priority", priority).await.ok();
    }
    for body in ["high", "blue4", "low"] {
        next_blue.clone().await.carries(body);
    }
    next_blue.clone().await.no_content();
    gateway.settle("release", &first).await.no_content();
    next_blue.await.carries("blue2");
}

#[tokio::test]
async fn headers_can_be_selected_on() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups", "selectors");
    let queue = gateway.queue();
    queue.send("decoy").await.ok();
    for (option, value, selector) in [
        ("correlation-id", "it's", "JMSCorrelationID = 'it''s'"),
        ("type", "invoice", "JMSType = 'invoice'"),
        ("priority", "1", "JMSPriority < 4"),
        ("persistent", "false", "JMSDeliveryMode = 'NON_PERSISTENT'"),
        ("group", "g", "JMSXGroupID = 'g'"),
    ] {
        queue.send(option).with(option, value).await.ok();
        queue.receive().with("selector", selector).await.carries(option);
    }
    let id = queue.send("by id").await.ok().id();
    let selector = format!("JMSMessageID = '{id}' AND JMSTimestamp > 0");
    queue.receive().with("selector", selector).await.carries("by id");
    needs!(gateway, "delivery-count-selectors");
    queue.receive().with("selector", "JMSXDeliveryCount = 1").await.carries("decoy");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_message_goes_to_the_first_waiter_that_wants_it() {
    let gateway = Gateway::start().await;
    needs!(gateway, "one-line", "selectors");
    let queue = gateway.queue().primed().await;
    let wanting = |selector| queue.receive().with("selector", selector);
    let receives = [
        wanting("colour = 'green'"),
        wanting(BLUE),
        queue.receive(),
        wanting(BLUE),
        wanting("n > 0"),
    ];
    let waiting = queue.line_up(receives).await;
    paint(&queue, &[("blue", 1), ("blue", 2), ("red", 3), ("blue", 4), ("green", 5)]).await;
    for (receive, body) in waiting.into_iter().zip(["green5", "blue1", "blue2", "blue4", "red3"]) {
        receive.await.unwrap().carries(body);
    }
}

#[tokio::test]
async fn waiting_by_correlation_id_jumps_no_line() {
    let gateway = Gateway::start().await;
    needs!(gateway, "one-line", "selectors");
    let queue = gateway.queue().primed().await;
    let correlated = queue.receive().with("selector", "JMSCorrelationID = 'c'");
    let waiting = queue.line_up([correlated.clone(), queue.receive(), correlated]).await;
    for (receive, body) in waiting.into_iter().zip(["1", "2", "3"]) {
        queue.send(body).with("correlation-id", "c").await.ok();
        receive.await.unwrap().carries(body);
    }
}

#[tokio::test]
async fn a_selector_sees_a_delayed_message_once_it_is_due() {
    let gateway = Gateway::start().await;
    needs!(gateway, "delay");
    let queue = gateway.queue();
    queue.send("due").with("property.colour", "blue").with("delay", "100ms").await.ok();
    paint(&queue, &[("red", 1)]).await;
    queue.receive().with("selector", BLUE).await.carries("due");
}

#[tokio::test]
async fn a_selector_cannot_reach_past_the_head_of_a_group() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups", "one-line");
    let queue = gateway.queue();
    for colour in ["red", "blue"] {
        queue.send(colour).with("property.colour", colour).with("group", "g").await.ok();
    }
    queue.poll().with("selector", BLUE).await.no_content();
    queue.receive().await.carries("red");
    queue.receive().with("selector", BLUE).await.carries("blue");
}

#[tokio::test]
async fn browse_purge_and_move_touch_only_what_matches() {
    let gateway = Gateway::start().await;
    needs!(gateway, "browse");
    let (queue, other) = (painted(&gateway).await, gateway.queue());
    let pages = queue.browse().with("selector", BLUE).with("max", 1).pages("messages").await;
    assert_eq!(Vec::from_iter(pages.iter().map(|page| bodies(page))), [["blue2"], ["blue4"]]);

    queue.purge().with("selector", "n = 3").await.counts(1);
    queue.move_messages().with("selector", BLUE).with("to", &other.address).await.counts(2);
    assert_eq!(other.drain().await, ["blue2", "blue4"]);
    assert_eq!(queue.drain().await, ["red1"]);
}

#[tokio::test]
async fn a_bad_selector_is_refused_with_its_position_in_characters() {
    let gateway = Gateway::start().await;
    let queue = painted(&gateway).await;
    let move_away = queue.move_messages().with("to", gateway.queue().address);
    for request in [queue.poll(), queue.browse(), queue.purge(), move_away] {
        for (selector, position) in [("n = = 1", 4), ("colour = 'é' AND )", 17), ("n >", 3)] {
            let refusal = request.clone().with("selector", selector).await.problem("bad-selector");
            assert_eq!(refusal.json()["position"], position, "{refusal:?}");
        }
    }
    assert_eq!(queue.drain().await.len(), 4);
}
