//! The plain exchange, in each dialect of HTTP.

use crate::support::*;

const OLD_JAVA_ACCEPT: &str = "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2";

#[tokio::test]
async fn an_old_java_client_sends_and_receives_byte_for_byte() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let request = |action: &str, rest: &str| {
        format!(
            "POST /jms/{action}/{}/ HTTP/1.1\r\n\
             Content-Type: text/plain;charset=UTF-8\r\n\
             User-Agent: Java/1.6.0_20\r\n\
             Host: localhost:8888\r\n\
             Accept: {OLD_JAVA_ACCEPT}\r\n\
             Connection: keep-alive\r\n{rest}",
            queue.address
        )
    };
    let check = |head: String, length: usize| {
        assert!(head.starts_with("HTTP/1.1 200 OK\r\n"), "{head}");
        // Only the names of headers are free to differ in case.
        let value = |wanted: &str| {
            let mut fields = head.lines().filter_map(|line| line.split_once(": "));
            fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
        };
        assert_eq!(value("Content-Type"), Some("text/plain;charset=UTF-8"), "{head}");
        assert_eq!(value("Content-Length"), Some(&*length.to_string()), "{head}");
    };
    let mut connection = Connection::open(&gateway).await;

    connection.write(request("production", "Content-Length: 10\r\n\r\nHelloWorld")).await;
    check(connection.head().await, 0);

    connection.write(request("consumption", "\r\n")).await;
    check(connection.head().await, 10);
    assert_eq!(connection.read(10).await, b"HelloWorld");
    assert_eq!(connection.hang_up().await, b"");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn accept_never_causes_a_refusal() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for accept in [OLD_JAVA_ACCEPT, "application/xml", "*/*;q=0", ";;;", ""] {
        queue.send("hello").header("Accept", accept).await.ok();
        queue.receive().header("Accept", accept).await.carries("hello");
    }
}

#[tokio::test]
async fn http_1_0_needs_no_host_and_its_receive_removes_the_message() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for (action, sent, received) in [("production", "hello", ""), ("consumption", "", "hello")] {
        let mut connection = Connection::open(&gateway).await;
        let head = format!("POST /jms/{action}/{} HTTP/1.0", queue.address);
        connection.write(format!("{head}\r\nContent-Length: {}\r\n\r\n{sent}", sent.len())).await;
        connection.answer().await.carries(received);
        assert_eq!(connection.until_closed().await, b"");
    }
    queue.consume().with("wait", "100ms").await.no_content();
}

#[tokio::test]
async fn http_2_carries_a_send_while_a_receive_waits_on_the_same_connection() {
    let gateway = Gateway::start().await;
    let http2 = gateway.http2();
    let queue = http2.queue().primed().await;
    let version = http2.get("/healthz").begin().await.unwrap().version();
    assert_eq!(version, http::Version::HTTP_2);

    let [receive] = queue.line_up([queue.receive()]).await;
    let body = noise(MIB);
    queue.produce().body(&body).await.ok().has("Content-Length", "0");
    receive.await.unwrap().carries(body);
    queue.poll().with("priority", 1).await.problem("bad-option");
}

#[tokio::test]
async fn a_body_that_comes_after_its_answer_leaves_the_connection_usable() {
    let gateway = Gateway::start().await;
    let mut connection = Connection::open(&gateway).await;
    let answered_early =
        [("/nothing", 404), ("/jms/production/queue/q?bad=1", 400), ("/jms/inbox", 201)];
    for (path, status) in answered_early.repeat(2) {
        let head = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n");
        connection.write(head).await;
        assert_eq!(connection.answer().await.status, status);
        connection.write("{}").await;
    }
}

#[tokio::test]
async fn a_chunked_body_is_put_together() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let mut connection = queue.send("").header("Transfer-Encoding", "chunked").open().await;
    // The second and third chunks split a character.
    for chunk in [&b"3\r\ncaf\r\n"[..], b"1;note=x\r\n\xC3\r\n", b"1\r\n\xA9\r\n", b"0\r\n\r\n"] {
        connection.write(chunk).await;
    }
    connection.answer().await.ok();
    queue.receive().await.carries("café");
}

#[tokio::test]
async fn a_client_that_expects_100_continue_is_told_to_go_on() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let mut connection = queue.send("hello").header("Expect", "100-continue").open_head().await;
    connection.answer().await.is(100);
    connection.write("hello").await;
    connection.answer().await.ok();
    queue.receive().await.carries("hello");
}

#[tokio::test]
async fn gzip_is_inflated_on_arrival() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    let two_members = [gzip(b"hel"), gzip(b"lo")].concat();
    for (encoding, body) in
        [("gzip", gzip(b"hello")), ("GZIP", two_members), ("identity", b"hello".into())]
    {
        queue.send(body).header("Content-Encoding", encoding).await.ok();
        queue.receive().await.carries("hello").lacks("Content-Encoding");
    }
    queue.send_lines(gzip(b"a\nb\n")).header("Content-Encoding", "gzip").await.counts(2);
    assert_eq!(queue.drain().await, ["a", "b"]);
}

#[tokio::test]
async fn pipelined_requests_are_answered_in_order() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let (send, receive) = (queue.send("?").head(), queue.receive().head());
    let mut connection = Connection::open(&gateway).await;
    connection.write([&send[..], b"a", &send, b"b", &receive, &receive].concat()).await;
    for body in ["", "", "a", "b"] {
        connection.answer().await.carries(body);
    }
    connection.hang_up().await;
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn the_gateway_reports_on_itself() {
    let gateway = Gateway::start().await;
    gateway.get("/healthz").await.ok();
    gateway.get("/readyz").await.ok();
    assert!(gateway.get("/jms/capabilities").await.ok().json().is_object());
    let openapi = gateway.get("/openapi.json").await.ok().json();
    assert!(openapi["openapi"].as_str().unwrap().starts_with("3.1"));
}
