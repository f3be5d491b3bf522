"""The Python client's subscriptions."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import Event, Timer

import pytest

from jmsgate import Client, Gap, Message, Refused, Subscription
from support import PATIENCE
from support.gateway import Gateway
from support.relay import Fault, Relay


@pytest.fixture
def stop() -> Iterator[Event]:
    """Ends a subscription that would otherwise wait for ever."""
    stop = Event()
    timer = Timer(PATIENCE, stop.set)
    timer.start()
    yield stop
    timer.cancel()


def read(subscription: Subscription, count: int) -> list[str]:
    items = islice(subscription, count)
    return [item.text if isinstance(item, Message) else "gap" for item in items]


def test_it_begins_when_subscribe_returns(client: Client, stop: Event) -> None:
    client.send("topic/p.eu", "early", properties={"n": 1})
    subscription = client.subscribe("topic/p.>", selector="n + 1 > 1", stop=stop)
    for n in (1, 0, 2):
        client.send("topic/p.eu", str(n), properties={"n": n})
    assert read(subscription, 2) == ["1", "2"]


def test_lost_answers_leave_no_gap_and_no_repeat(
    gateway: Gateway, relay: Relay, stop: Event
) -> None:
    subscription = Client(relay.url).subscribe("topic/t", stop=stop)
    numbers = [str(n) for n in range(350)]
    gateway.call("POST", "production/topic/t?batch=lines", content="\n".join(numbers))
    heard = read(subscription, 150)
    relay.faults += [Fault("consumption"), Fault("consumption", instead=502)]
    assert heard + read(subscription, 200) == numbers


def test_a_cursor_resumes_within_a_page(client: Client, stop: Event) -> None:
    first = client.subscribe("topic/t", stop=stop)
    beginning = first.cursor
    for body in "abc":
        client.send("topic/t", body)
    assert read(first, 1) == ["a"]
    assert read(client.subscribe("topic/t", after=first.cursor, stop=stop), 2) == ["b", "c"]
    assert read(client.subscribe("topic/t", after=beginning, stop=stop), 3) == ["a", "b", "c"]


def test_a_restart_is_a_gap_and_then_it_goes_on(
    gateway: Gateway, client: Client, threads: ThreadPoolExecutor, stop: Event
) -> None:
    subscription = client.subscribe("topic/t", stop=stop)
    waiting = threads.submit(next, subscription)
    gateway.restart()
    gap = waiting.result(PATIENCE)
    assert isinstance(gap, Gap)
    assert gap.cursor == subscription.cursor
    client.send("topic/t", "after")
    assert read(subscription, 1) == ["after"]


def test_stop_ends_it_even_in_an_outage(gateway: Gateway, client: Client, stop: Event) -> None:
    subscription = client.subscribe("topic/t", stop=stop)
    gateway.stop()
    Timer(0.2, stop.set).start()
    assert list(subscription) == []


def test_what_cannot_be_followed_is_refused(gateway: Gateway, client: Client) -> None:
    client.send("queue/q", "kept")
    with pytest.raises(ValueError, match="use a worker"):
        client.subscribe("queue/q")
    assert gateway.bodies("queue/q") == ["kept"]
    with pytest.raises(Refused, match="bad-selector"):
        client.subscribe("topic/t", selector="n !")
