"""What the commands in examples/README.md leave out. `test_manual.py` runs those."""

import json
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

import pytest

from support import PATIENCE, ROOT, environment, eventually
from support.gateway import Gateway

Spawn: TypeAlias = Callable[..., subprocess.Popen[str]]

EXAMPLES = ROOT / "examples"


@pytest.fixture
def spawn(gateway: Gateway) -> Iterator[Spawn]:
    with ExitStack() as stack:

        def spawn(*command: str | Path) -> subprocess.Popen[str]:
            variables = environment(JMSGATE_URL=gateway.url)
            process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield spawn


def test_a_pool_shares_its_jobs_and_stops_cleanly(gateway: Gateway, spawn: Spawn) -> None:
    gateway.call("PUT", "destinations/queue/numbers")
    pool = [spawn(sys.executable, EXAMPLES / "worker-pool/worker.py") for _ in range(2)]
    eventually(lambda: gateway.describe("queue/numbers")["waiting"] == 4)
    jobs = "\n".join(map(str, range(1, 101)))
    gateway.call("POST", "production/queue/numbers?batch=lines", content=jobs)
    eventually(lambda: gateway.browse("queue/numbers") == [])
    for worker, stop in zip(pool, (signal.SIGTERM, signal.SIGINT), strict=True):
        worker.send_signal(stop)
    assert [worker.wait(PATIENCE) for worker in pool] == [0, 0]
    results = [json.loads(body) for body in gateway.bodies("queue/factors")]
    assert sorted(result["number"] for result in results) == list(range(2, 101))
    assert {"number": 98, "factors": [2, 7, 7]} in results
    assert gateway.bodies("queue/DLQ.numbers") == ["1"]


def test_java_and_python_answer_each_other(spawn: Spawn, tmp_path: Path) -> None:
    source = EXAMPLES / "request-reply"
    assert (
        spawn("javac", "-Xlint:all", "-Werror", "-d", tmp_path, source / "Prices.java").wait() == 0
    )
    java = ("java", "-cp", tmp_path, "Prices")
    python = (sys.executable, source / "prices.py")

    responder = spawn(*python, "serve")
    assert spawn(*java, "ask", "café").communicate()[0] == "café: 2.80 (from Python)\n"
    responder.terminate()
    assert responder.wait(PATIENCE) == 0

    spawn(*java, "serve")
    assert spawn(*python, "ask", "café").communicate()[0] == "café: 2.80 (from Java)\n"
