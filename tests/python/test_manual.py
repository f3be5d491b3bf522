"""The README's commands, and those of every page that calls a gateway, work as shown."""

import base64
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from manual.arrangements import GIVEN, SKIPPED
from manual.pages import SHELLS, Command, Page, all_pages, split_commands
from manual.reader import ELSEWHERE, Reader
from support import PATIENCE, ROOT, environment
from support.gateway import Gateway

CURL = re.compile(r"\bcurl\s")
CALL = re.compile(r"\bcurl\s|^jmsgate (?!serve)", re.MULTILINE)
CARGO_RUN = "cargo run --release --"
WEBHOOK_URL = "http://127.0.0.1:9000"
WEBHOOK_SECRET = "whsec_" + base64.b64encode(bytes(32)).decode()

PAGES = [
    name
    for name, page in all_pages().items()
    if name == "README.md" or any(map(CALL.search, page.blocks(*SHELLS)))
]


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()


@pytest.fixture(scope="module")
def webhook_url() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def reader(gateway: Gateway, tmp_path: Path) -> Iterator[Reader]:
    with closing(Reader(gateway, tmp_path)) as reader:
        yield reader


def script(page: Page) -> list[Command]:
    """The page's commands, with its arrangements."""
    commands = page.commands()
    for skipped in (skipped for skipped in SKIPPED if skipped.page == page.name):
        kept = [command for command in commands if not re.search(skipped.pattern, command.text)]
        assert kept != commands, f"no longer needed: {skipped}"
        commands = kept
    for given in (given for given in GIVEN if given.page == page.name):
        places = [n for n, command in enumerate(commands) if re.search(given.before, command.text)]
        assert places, f"no longer needed: {given}"
        commands[places[0] : places[0]] = split_commands(given.commands)
    return [Command(each.text.replace(CARGO_RUN, "jmsgate"), each.comment) for each in commands]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_can_be_followed(
    name: str, reader: Reader, tmp_path: Path, webhook_url: str
) -> None:
    page = all_pages()[name]
    commands = script(page)
    if any("--config jmsgate.toml" in command.text for command in commands):
        config = page.blocks("toml")[0].replace("whsec_…", WEBHOOK_SECRET)
        assert not ELSEWHERE.search(config.replace(WEBHOOK_URL, "")), "it names another address"
        (tmp_path / "jmsgate.toml").write_text(config.replace(WEBHOOK_URL, webhook_url))
    for command in commands:
        reader.follow(command)
    reader.finish()


def test_no_example_is_overlooked() -> None:
    assert {"docs/command-line.md", "docs/sending.md", "examples/README.md"} < set(PAGES)
    assert {entry.page for entry in GIVEN} | {entry.page for entry in SKIPPED} <= set(PAGES)
    for page in all_pages().values():
        code = {*page.blocks(), *page.code_spans()} - set(page.blocks(*SHELLS))
        examples = [text for text in code if CURL.search(text) and "localhost" in text]
        assert not examples, f"{page.name}: put these in an sh block"


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("curl localhost:8888/jms/nothing", "it got 404"),
        ("x=$(curl -d x 'localhost:8888/jms/production/queue/q?priorty=9')", "it got 400"),
        ("curl -X POST 'localhost:8888/jms/consumption/queue/q?wait=0'", "it got 204"),
        ("curl localhost:8888/healthz   # prints unwell", "did not print"),
        ("curl localhost:8888/jms/events/queue/q   # keeps running", "it got 400"),
        ("jmsgate no-such-command", "exited with 2"),
    ],
)
def test_a_broken_example_is_noticed(reader: Reader, block: str, complaint: str) -> None:
    def follow() -> None:
        reader.follow(*split_commands(block))
        reader.finish()

    with pytest.raises(AssertionError, match=complaint):
        follow()


def test_the_readmes_cargo_commands_are_run_elsewhere() -> None:
    readme = all_pages()["README.md"]
    shown = [command.text for command in readme.commands()] + readme.code_spans()
    # Each with the line of .ci/run that stands for it. This suite runs `serve` from a debug build.
    counterparts = {
        f"{CARGO_RUN} serve": r".*pytest.* tests/python",
        "cargo test": r"cargo test",
        "cargo install --locked --path .": r"\.ci/install-test\.sh",
    }
    assert {text for text in shown if text.startswith("cargo ")} == set(counterparts)
    run = (ROOT / ".ci/run").read_text()
    for line in counterparts.values():
        assert re.search(rf"^ *{line}$", run, re.MULTILINE), f".ci/run lacks {line}"
    assert re.search("cargo install .*--locked", (ROOT / ".ci/install-test.sh").read_text())


def test_the_python_clients_manual(gateway: Gateway) -> None:
    printed = []
    for block in all_pages()["clients/python/README.md"].blocks("python"):
        command = [sys.executable, "-c", block.replace("http://localhost:8888", gateway.url)]
        variables = environment(JMSGATE_URL=gateway.url)
        printed.append(subprocess.check_output(command, env=variables, text=True, timeout=PATIENCE))
    assert printed == ["{'tea': 2}\n", "topic/prices.eu 42\n"]
