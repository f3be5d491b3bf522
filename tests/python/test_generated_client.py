"""A client that a stock generator makes from openapi/, with no settings and no edits."""

import importlib
import json
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BytesIO
from typing import Any

import pytest

from support import ROOT, environment
from support.gateway import Gateway

QUEUE = "queue/eu/orders"


class Generated:
    def __init__(self, url: str) -> None:
        self.models: Any = importlib.import_module("generated.models")
        self.types: Any = importlib.import_module("generated.types")
        package: Any = importlib.import_module("generated")
        self.client = package.Client(url, httpx_args={"trust_env": False})

    def call(self, operation: str, *path: str, **options: object) -> Any:
        module = importlib.import_module(f"generated.api.{operation}")
        return module.sync_detailed(*path, client=self.client, **options)


@pytest.fixture(scope="module")
def package(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    directory = tmp_path_factory.mktemp("openapi")
    generate = (
        "openapi-python-client generate --fail-on-warning --meta none --output-path generated"
    )
    command = [*generate.split(), "--path", str(ROOT / "openapi/openapi.json")]
    subprocess.run(command, cwd=directory, env=environment(), check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        yield


@pytest.fixture
def api(package: None, gateway: Gateway) -> Iterator[Generated]:
    api = Generated(gateway.url)
    with api.client:
        yield api


def test_bytes_go_through_a_name_with_a_slash(gateway: Gateway, api: Generated) -> None:
    body = api.types.File(BytesIO(b"\xff\x00"))
    expires = datetime(2999, 1, 1, tzinfo=UTC)
    sent = api.call("sending.send", QUEUE, body=body, priority=9, expires=expires)
    [stored] = gateway.browse(QUEUE)
    assert (stored["id"], stored["priority"]) == (sent.headers["JMS-Message-Id"], 9)

    received = api.call("receiving.receive", QUEUE, lease="1m")
    assert received.parsed.payload.read() == b"\xff\x00"
    assert received.headers["JMS-Destination"] == QUEUE
    assert api.call("leases.ack", received.headers["JMS-Receipt"]).status_code == 204
    assert api.call("receiving.receive", QUEUE, wait="0").status_code == 204


def test_envelopes_are_typed_both_ways(api: Generated) -> None:
    envelope = api.models.Envelope
    api.call("sending.send", QUEUE, body=envelope(body="thé", correlation_id="c"))
    transaction = api.models.Transaction(send=[envelope(destination=QUEUE, body="2")])
    assert api.call("sending.transact", body=transaction).parsed.count == 1
    first, _ = api.call("managing.browse", QUEUE).parsed.messages
    assert (first.destination, first.correlation_id) == (QUEUE, "c")
    assert api.call("managing.describe", QUEUE).parsed.ready == 2

    assert api.call("receiving.receive", QUEUE).parsed.payload.read().decode() == "thé"
    page = json.load(api.call("receiving.receive", QUEUE, max_=10).parsed.payload)
    assert [message.body for message in api.models.Messages.from_dict(page).messages] == ["2"]


def test_errors_are_typed(api: Generated) -> None:
    assert api.call("receiving.receive", QUEUE, selector="n !").parsed.code == "bad-selector"
    assert api.call("request_and_reply.ping", QUEUE, timeout="1ms").parsed.code == "reply-timeout"
