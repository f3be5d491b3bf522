"""The Python client's workers."""

import signal
from collections.abc import Callable
from concurrent.futures import Future
from queue import Queue
from threading import Barrier, Event
from typing import Any, TypeAlias

import pytest

from jmsgate import Body, Client, Message, Refused, Reject, Worker
from support import PATIENCE, eventually
from support.gateway import Gateway
from support.relay import Fault, Relay

Start: TypeAlias = Callable[[Worker], Future[None]]


class Held:
    """A handler that returns only when it is let go."""

    def __init__(self) -> None:
        self.begun: Queue[Message] = Queue()
        self.let_go = Event()

    def __call__(self, message: Message) -> None:
        self.begun.put(message)
        assert self.let_go.wait(PATIENCE)


def test_replies_reach_their_own_requests(client: Client, start: Start) -> None:
    start(client.worker("queue/q", lambda request: {"double": request.json()[0] * 2}))
    replies = [client.request("queue/q", [n], timeout=PATIENCE).json() for n in range(3)]
    assert replies == [{"double": 0}, {"double": 2}, {"double": 4}]


def test_how_a_handler_ends_settles_its_message(
    gateway: Gateway, client: Client, start: Start
) -> None:
    seen = []

    def handle(message: Message) -> Body:
        seen.append((message.text, message.delivery_count))
        if message.text == "flaky" and message.delivery_count == 1:
            raise RuntimeError("not this time")
        if message.text == "bad":
            raise Reject("50% bad\n\ud800" + "é" * 5000)
        return "nobody asked for this"

    for body in ("good", "flaky", "bad"):
        client.send("queue/q", body)
    start(client.worker("queue/q", handle, lease=3600))
    dead = gateway.call("POST", "consumption/queue/DLQ.q?max=1").json()["messages"][0]
    assert "50% bad\n?é" in dead["properties"]["dlqReason"]
    assert seen == [("good", 1), ("flaky", 1), ("flaky", 2), ("bad", 1)]
    assert gateway.browse("queue/q") == []


def test_the_furthest_expiry_and_an_empty_reason(
    gateway: Gateway, client: Client, start: Start
) -> None:
    def handle(_: Message) -> None:
        raise Reject

    gateway.call("POST", "production/queue/q?ttl=99999999d")
    start(client.worker("queue/q", handle))
    assert gateway.call("POST", "consumption/queue/DLQ.q").status_code == 200


def test_a_reply_that_cannot_be_sent_is_a_failure(client: Client, start: Start) -> None:
    def handle(request: Message) -> Any:
        return {"not JSON": object()} if request.delivery_count == 1 else "second try"

    start(client.worker("queue/q", handle, lease=3600))
    assert client.request("queue/q", timeout=PATIENCE).text == "second try"


def test_a_requester_that_has_left_does_not_stop_it(
    gateway: Gateway, client: Client, start: Start
) -> None:
    with pytest.raises(Refused, match="reply-timeout"):
        client.request("queue/q", "late", timeout=0.01, ttl=3600)
    start(client.worker("queue/q", lambda request: request.text))
    assert client.request("queue/q", "next", timeout=PATIENCE).text == "next"
    assert gateway.browse("queue/q") == []


def test_a_lost_answer_to_a_reply_does_not_send_it_twice(
    gateway: Gateway, client: Client, relay: Relay, start: Start
) -> None:
    relay.faults.append(Fault("reply", 200, lambda: gateway.restart(signal.SIGKILL)))
    client.send("queue/q", reply_to="queue/r")
    worker = Client(relay.url, patience=PATIENCE).worker("queue/q", lambda _: "once")
    running = start(worker)
    eventually(lambda: relay.actions.count("reply") == 2)
    worker.stop()
    running.result(PATIENCE)
    assert (gateway.bodies("queue/q"), gateway.bodies("queue/r")) == ([], ["once"])
    assert "release" not in relay.actions


def test_concurrency_on_a_subscription(gateway: Gateway, client: Client, start: Start) -> None:
    together = Barrier(4, timeout=PATIENCE)

    def handle(_: Message) -> None:
        together.wait()

    gateway.call("PUT", "destinations/topic/t?subscription=s")
    start(client.worker("topic/t", handle, subscription="s", concurrency=3))
    for _ in range(3):
        client.send("topic/t")
    together.wait()
    eventually(lambda: gateway.describe("topic/t?subscription=s")["acked"] == 3)


def test_the_lease_is_extended_even_across_a_restart(
    gateway: Gateway, client: Client, start: Start
) -> None:
    held = Held()
    start(client.worker("queue/q", held, lease=4))
    client.send("queue/q")
    held.begun.get(timeout=PATIENCE)
    gateway.restart()
    assert gateway.call("POST", "consumption/queue/q?wait=5s").status_code == 204
    held.let_go.set()
    eventually(lambda: gateway.browse("queue/q") == [])
    assert held.begun.empty()


def test_work_outlives_a_crash(gateway: Gateway, client: Client, start: Start) -> None:
    handled = set()

    def handle(message: Message) -> None:
        if message.text == "3" and message.text not in handled:
            gateway.restart(signal.SIGKILL)
        handled.add(message.text)

    for n in range(6):
        client.send("queue/q", str(n))
    start(client.worker("queue/q", handle))
    eventually(lambda: len(handled) == 6 and gateway.browse("queue/q") == [])


def test_a_stop_finishes_what_has_begun_and_takes_no_more(
    gateway: Gateway, client: Client, start: Start
) -> None:
    held = Held()
    client.send("queue/q", "begun")
    client.send("queue/q", "left")
    worker = client.worker("queue/q", held)
    running = start(worker)
    held.begun.get(timeout=PATIENCE)
    worker.stop()
    held.let_go.set()
    running.result(PATIENCE)
    [left] = gateway.browse("queue/q")
    assert (left["body"], left["state"], left["deliveryCount"]) == ("left", "ready", 1)


def test_a_message_that_crosses_a_stop_goes_back_uncounted(
    gateway: Gateway, client: Client, relay: Relay
) -> None:
    held = Held()
    client.send("queue/q")
    worker = Client(relay.url).worker("queue/q", held)
    relay.faults.append(Fault("consumption", meanwhile=worker.stop, lost=False))
    worker.run()
    [left] = gateway.browse("queue/q")
    assert (left["state"], left["deliveryCount"], held.begun.empty()) == ("ready", 1, True)


def test_a_lasting_refusal_ends_the_run(client: Client) -> None:
    with pytest.raises(Refused, match="bad-selector"):
        client.worker("queue/q", Held(), selector="n !", concurrency=2).run()
