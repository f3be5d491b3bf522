import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from jmsgate import Client, Worker
from support import PATIENCE
from support.gateway import Gateway
from support.relay import Relay


@pytest.fixture
def gateway(tmp_path: Path) -> Iterator[Gateway]:
    gateway = Gateway(tmp_path)
    yield gateway
    gateway.stop(signal.SIGKILL)


@pytest.fixture
def client(gateway: Gateway) -> Iterator[Client]:
    with Client(gateway.url, token="", patience=PATIENCE) as client:
        yield client


@pytest.fixture
def relay(gateway: Gateway) -> Iterator[Relay]:
    with Relay(gateway) as relay:
        yield relay
        relay.shutdown()
    assert not relay.faults, "a fault never happened"


@pytest.fixture
def threads() -> Iterator[ThreadPoolExecutor]:
    with ThreadPoolExecutor(8) as threads:
        yield threads


@pytest.fixture
def start(
    gateway: Gateway, threads: ThreadPoolExecutor
) -> Iterator[Callable[[Worker], Future[None]]]:
    """Runs workers until the test ends. Naming `gateway` makes that outlast them."""
    with ExitStack() as stack:

        def start(worker: Worker) -> Future[None]:
            running = threads.submit(worker.run)
            stack.callback(running.result, PATIENCE)
            stack.callback(worker.stop)
            return running

        yield start
