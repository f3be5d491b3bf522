"""The Python client's sends and requests."""

import signal
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

import pytest

from jmsgate import (
    Body,
    Client,
    JmsgateError,
    Message,
    OutcomeUnknown,
    Refused,
    SendOptions,
    Unreachable,
)
from support import PATIENCE, eventually
from support.gateway import Gateway
from support.relay import Fault, Relay


def take(gateway: Gateway, address: str) -> Message:
    [envelope] = gateway.call("POST", f"consumption/{address}?max=1").json()["messages"]
    return Message.from_envelope(envelope)


@pytest.mark.parametrize(
    ("body", "stored", "message_type"),
    [
        ("thé\r\n", "thé\r\n".encode(), "text"),
        ("", b"", "text"),
        (b"\xff\x00", b"\xff\x00", "bytes"),
        ({"n": [1, "é"]}, '{"n":[1,"é"]}'.encode(), "text"),
        (None, b"", "message"),
    ],
)
def test_each_kind_of_body(
    gateway: Gateway, client: Client, body: Body, stored: bytes, message_type: str
) -> None:
    sent = client.send("queue/q", body)
    message = take(gateway, "queue/q")
    assert (message.id, message.body, message.message_type) == (sent, stored, message_type)


def test_options_and_names_stay_text(gateway: Gateway, client: Client) -> None:
    odd, expires = "50%25 +&=\r\né", datetime(2999, 1, 2, tzinfo=UTC)
    client.send(
        "queue/eu/50%25 é+",
        "é".encode("latin-1"),
        content_type="text/plain;charset=ISO-8859-1",
        properties={odd: odd, "n": {"long": 3}},
        priority=0,
        persistent=False,
        expires=expires,
        delay=0.0001,
        group=odd,
        correlation_id=odd,
        type=odd,
        reply_to="queue/50%25",
    )
    message = take(gateway, "queue/eu%2F50%2525%20é+")
    assert (message.destination, message.reply_to) == ("queue/eu/50%25 é+", "queue/50%25")
    assert (message.text, message.priority, message.persistent) == ("é", 0, False)
    assert (message.group, message.correlation_id, message.type) == (odd, odd, odd)
    assert (message.properties, message.expires) == ({odd: odd, "n": {"long": 3}}, expires)


ODD = " 50%25 +&=\r\né "
OPTIONS: list[SendOptions] = [
    {},
    {"priority": 0, "persistent": False, "type": ODD, "group": ODD, "correlation_id": ""},
    {"properties": {ODD: ODD, "n": {"long": 3}}, "reply_to": "queue/50%25 +"},
    {"expires": datetime(2999, 1, 2, tzinfo=UTC), "traceparent": f"00-{'1' * 32}-{'2' * 16}-01"},
    {"content_type": "application/vnd.jms.envelope+json"},
    {"content_type": "text/csv", "properties": {"long": "é" * 20_000}},
    {"message_type": "bytes"},
]


def test_neither_its_size_nor_a_worker_changes_a_message(gateway: Gateway, client: Client) -> None:
    def handle(message: Message) -> None:
        handled.append(message)
        worker.stop()

    kinds: list[tuple[Body, Body, bytes]] = [
        ("é", "é" * 9000, "é".encode() * 9000),
        (b"\xff", b"\xff" * 9000, b"\xff" * 9000),
        ([], ["é" * 9000], f'["{"é" * 9000}"]'.encode()),
    ]
    for options, (small, large, stored) in product(OPTIONS, kinds):
        client.send("queue/50%25 é", small, **options)
        expected = take(gateway, "queue/50%2525%20é")
        client.send("queue/50%25 é", large, **options)
        handled: list[Message] = []
        worker = client.worker("queue/50%25 é", handle)
        worker.run()
        [got] = handled
        assert got == replace(
            expected, id=got.id, timestamp=got.timestamp, receipt=got.receipt, body=stored
        )
    with pytest.raises(Refused, match="bad-body"):
        client.send("queue/q", "é" * 9000, content_type="text/plain;charset=ISO-8859-1")


def test_a_refusal_names_its_cause(client: Client) -> None:
    with pytest.raises(Refused, match=r"400 bad-body: .*priority"):
        client.send("queue/q", priorty=9)  # type: ignore[call-arg]
    with pytest.raises(Refused, match="400 bad-name"):
        client.send("queue/a?b")


def test_a_body_far_past_the_limit_is_refused_and_not_in_doubt(
    gateway: Gateway, client: Client
) -> None:
    gateway.restart(config='[limits]\nmessage-size = "1KiB"\nbatch-size = "1KiB"')
    with pytest.raises(Refused, match="413 too-large"):
        client.send("queue/q", "x" * 20_000_000)


def test_a_token_over_tls(gateway: Gateway) -> None:
    certify = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
        " -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(certify.split(), cwd=gateway.directory, check=True)
    secret = "a-secret-that-is-long-enough-for-a-token"
    gateway.restart(
        config=f'[tls]\ncert-file = "cert.pem"\nkey-file = "key.pem"\n'
        f'[[token]]\nname = "t"\nsecret = "{secret}"\nsend = ["queue/q"]'
    )
    tls = ssl.create_default_context(cafile=gateway.directory / "cert.pem")
    with Client(gateway.url, token=secret + "\r\n", tls=tls) as client:
        assert client.send("queue/q") != client.send("queue/q")
    with Client(gateway.url, token="wrong", tls=tls) as client, pytest.raises(Refused, match="401"):
        client.send("queue/q")
    with pytest.raises(JmsgateError, match="certificate"):
        Client(gateway.url, token=secret).send("queue/q")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_sends_through_restarts_are_stored_once_and_in_order(
    gateway: Gateway, client: Client, threads: ThreadPoolExecutor, how: signal.Signals
) -> None:
    sent: list[str] = []
    done = False

    def send() -> None:
        while not done and len(sent) < 1000:
            sent.append(client.send("queue/q", str(len(sent))))

    def wait_for(count: int) -> None:
        eventually(lambda: len(sent) >= count or sending.done())

    sending = threads.submit(send)
    try:
        for _ in range(3):
            wait_for(len(sent) + 2)
            gateway.restart(how)
    finally:
        done = True
    sending.result(PATIENCE)
    assert [envelope["id"] for envelope in gateway.browse("queue/q")] == sent


@pytest.mark.parametrize("instead", [None, 502, 503])
def test_an_answer_lost_in_a_crash_is_asked_for_again(
    gateway: Gateway, relay: Relay, instead: int | None
) -> None:
    relay.faults.append(Fault("production", 200, lambda: gateway.restart(signal.SIGKILL), instead))
    sent = Client(relay.url, patience=PATIENCE).send("queue/q", "once")
    assert [envelope["id"] for envelope in gateway.browse("queue/q")] == [sent]
    assert relay.actions.count("production") == 2


@pytest.mark.parametrize("instead", [None, 503])
def test_with_no_keys_a_doubtful_send_is_not_repeated(
    gateway: Gateway, relay: Relay, instead: int | None
) -> None:
    relay.hidden_feature = "idempotency"
    relay.faults.append(Fault("production", instead=instead))
    with pytest.raises(OutcomeUnknown):
        Client(relay.url).send("queue/q", "once")
    assert gateway.bodies("queue/q") == ["once"]


def test_doubt_outlasts_a_later_refusal(gateway: Gateway, relay: Relay) -> None:
    guarded = f'[[token]]\nname = "t"\nsecret = "{"s" * 32}"'
    relay.faults.append(Fault("production", 200, lambda: gateway.restart(config=guarded)))
    with pytest.raises(OutcomeUnknown, match="then 401"):
        Client(relay.url, patience=PATIENCE).send("queue/q")


def test_a_connection_that_the_gateway_closed_is_not_used(gateway: Gateway) -> None:
    with Client(gateway.url, patience=0) as client:
        client.send("queue/q", "1")
        gateway.restart()
        client.send("queue/q", "2")
        assert gateway.bodies("queue/q") == ["1", "2"]
        gateway.stop()
        with pytest.raises(Unreachable):
            client.send("queue/q", "3")


def test_a_full_queue_is_waited_for(
    gateway: Gateway, client: Client, threads: ThreadPoolExecutor, caplog: pytest.LogCaptureFixture
) -> None:
    gateway.call("PUT", "destinations/queue/q", json={"maxMessages": 1})
    client.send("queue/q", "1")
    sending = threads.submit(client.send, "queue/q", "2")
    eventually(lambda: "destination-full" in caplog.text)
    assert take(gateway, "queue/q").text == "1"
    assert sending.result(PATIENCE) == take(gateway, "queue/q").id


def test_the_callers_own_key(gateway: Gateway, client: Client) -> None:
    assert len({client.send("queue/q", "x", idempotency_key="k") for _ in range(2)}) == 1
    assert gateway.bodies("queue/q") == ["x"]


def test_a_request_that_times_out_is_not_repeated(relay: Relay) -> None:
    with pytest.raises(Refused, match="504 reply-timeout"):
        Client(relay.url).request("queue/nobody", timeout=0.05)
    assert relay.actions.count("request") == 1


def test_a_request_whose_connection_broke_is_not_sent_again(gateway: Gateway, relay: Relay) -> None:
    relay.faults.append(Fault("request", 504))
    with pytest.raises(OutcomeUnknown, match="then 409"):
        Client(relay.url).request("queue/q", "once", timeout=0.05, ttl=3600)
    assert gateway.bodies("queue/q") == ["once"]


def test_a_request_with_its_own_reply_queue_outlives_a_crash(
    gateway: Gateway, client: Client, threads: ThreadPoolExecutor
) -> None:
    asking = threads.submit(
        client.request, "queue/q", "?", timeout=PATIENCE, reply_to="queue/r", persistent=True
    )
    receive = "consumption/queue/q?lease=1m"
    gateway.call("POST", "release/" + gateway.call("POST", receive).headers["jms-receipt"])
    gateway.restart(signal.SIGKILL)
    receipt = gateway.call("POST", receive).headers["jms-receipt"]
    gateway.call("POST", f"reply/{receipt}", content="!")
    assert asking.result(PATIENCE).text == "!"
    assert gateway.browse("queue/q") == []


@pytest.mark.parametrize("url", ["localhost:8888", "ftp://localhost", "http://user:pw@localhost"])
def test_a_bad_url_is_refused_at_once(url: str) -> None:
    with pytest.raises(ValueError, match="the URL must be like"):
        Client(url)
