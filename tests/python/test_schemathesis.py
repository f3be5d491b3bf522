"""Every operation gets requests that schemathesis makes up, and answers within its document.

JMSGATE_FUZZ_SEED and JMSGATE_FUZZ_EXAMPLES make a different or a longer run.
"""

import json
import os
import signal
from collections import Counter
from collections.abc import Iterator
from threading import Thread
from typing import Any

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import Case, GenerationMode
from schemathesis.specs.openapi import checks

from jmsgate import Client
from support import PATIENCE, ROOT
from support.gateway import Gateway

SEED = int(os.environ.get("JMSGATE_FUZZ_SEED", "1"))
EXAMPLES = int(os.environ.get("JMSGATE_FUZZ_EXAMPLES", "25"))

PATHS = json.loads((ROOT / "openapi/openapi.json").read_text())["paths"]
CHECKS: list[Any] = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
ANSWERED = "queue/answered"
ADDRESSES = [ANSWERED, "queue/a/b", "topic/t", "topic/t.*", "inbox/gone"]


class Target:
    """A gateway that lasts for all operations, so that each meets what the others have left."""

    def __init__(self, gateway: Gateway, session: requests.Session) -> None:
        self.gateway, self.session = gateway, session
        served = session.get(f"{gateway.url}/openapi.json", timeout=PATIENCE).json()
        assert served["paths"] == PATHS, "the binary and openapi/ are of different versions"
        self.schema = schemathesis.openapi.from_dict(served)

    def stock(self, address: str) -> None:
        """Leaves a message to find, if the address is one that takes it."""
        options = "ttl=1h&type=t&reply-to=queue/replies&property.p=1"
        url = f"{self.gateway.url}/jms/production/{address}?{options}"
        self.session.post(url, json={"n": 1}, timeout=PATIENCE)

    def receipt(self) -> str:
        self.stock("queue/leased")
        return self.gateway.call("POST", "consumption/queue/leased?lease=1h").headers["jms-receipt"]

    def check(self, case: Case[Any]) -> int:
        request = case.as_transport_kwargs(base_url=self.gateway.url)
        with self.session.request(
            **request, stream=True, allow_redirects=False, timeout=PATIENCE
        ) as response:
            status = response.status_code
            promised = case.operation.definition.raw["responses"]
            # `default` would let any status pass, so it counts only for refusals.
            assert str(status) in promised or 400 <= status < 500, response.text
            if response.headers.get("Content-Type", "").startswith("text/event-stream"):
                # It has no end to wait for.
                assert "text/event-stream" in promised[str(status)]["content"]
            elif "Content-Type" not in response.headers and "JMS-Message-Type" in response.headers:
                # OpenAPI has no way to promise this but in words.
                assert "no `Content-Type`" in promised[str(status)]["description"]
            else:
                case.validate_response(response, checks=CHECKS)
        return status


@pytest.fixture(scope="module")
def target(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Target]:
    gateway = Gateway(tmp_path_factory.mktemp("schemathesis"))
    responder = Client(gateway.url).worker(ANSWERED, lambda request: request.body)
    responding = Thread(target=responder.run)
    responding.start()
    try:
        with requests.Session() as session:
            session.trust_env = False
            yield Target(gateway, session)
    finally:
        responder.stop()
        responding.join()
        gateway.stop(signal.SIGKILL)


def make_plausible(case: Case[Any], target: Target, data: st.DataObject) -> None:
    """A made-up address or a dozen made-up options would be refused before anything else ran."""
    if "address" in case.path_parameters:
        case.path_parameters["address"] = data.draw(st.sampled_from(ADDRESSES))
    if case.path.startswith(("/jms/consumption", "/jms/browse")):
        target.stock(case.path_parameters["address"])
    if "receipt" in case.path_parameters:
        case.path_parameters["receipt"] = target.receipt()
    for options in (case.query, case.headers):
        for name in list(options):
            if data.draw(st.integers(0, len(options))):
                del options[name]
    if case.path.startswith("/jms/extend"):
        # It is required, which the document cannot say of an option that has two places.
        case.query.setdefault("lease", "1s")
    if case.query.get("batch") == "json" and isinstance(case.body, dict):
        case.body = [case.body]


def keep_short(case: Case[Any]) -> None:
    """A query that asks for another wait disagrees with the header, and is refused at once."""
    for parameter in case.operation.definition.raw.get("parameters", []):
        if parameter["name"] in ("JMS-Wait", "JMS-Timeout"):
            answered = case.path_parameters["address"] == ANSWERED and "Time" in parameter["name"]
            case.headers[parameter["name"]] = "500ms" if answered else "2ms"


@pytest.mark.parametrize(
    ("method", "path"), [(method, path) for path in PATHS for method in PATHS[path]]
)
def test_answers_keep_to_the_document(target: Target, method: str, path: str) -> None:
    operation = target.schema[path][method]
    statuses: Counter[int] = Counter()
    has_input = PATHS[path][method].keys() & {"parameters", "requestBody"}
    for mode in GenerationMode if has_input else [GenerationMode.POSITIVE]:

        @seed(SEED)
        @settings(
            max_examples=EXAMPLES,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), st.data())
        def fuzz(case: Case[Any], data: st.DataObject) -> None:
            if data.draw(st.integers(0, 3)) < 3:
                make_plausible(case, target, data)
            keep_short(case)
            statuses[target.check(case)] += 1

        fuzz()
    accepted = PATHS[path][method]["responses"].keys() & map(str, statuses)
    assert accepted, f"nothing got past the checks of input: {statuses}"
