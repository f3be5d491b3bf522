"""Follows a page's commands against a gateway of its own, and checks what comes of each."""

import re
import signal
from pathlib import Path

from support import eventually
from support.gateway import LISTENING, Gateway

from .pages import Command
from .terminal import Job, Terminal

SERVE = re.compile(r"jmsgate serve\b")
# A host and port, or any URL, that is not the gateway of the manual.
ELSEWHERE = re.compile(
    r"\w://(?!(localhost|127\.0\.0\.1):8888\b)|(localhost|\d\.\d+):(?!8888\b)\d|--listen|JMSGATE_LISTEN"
)


class Reader:
    def __init__(self, gateway: Gateway, directory: Path) -> None:
        self._gateway = gateway
        self._terminal = Terminal(directory, gateway.address)
        self._server: Job | None = None
        self._unfinished: list[tuple[Command, Job]] = []

    def follow(self, command: Command) -> None:
        assert not ELSEWHERE.search(command.text), f"it names another address: {command.text}"
        text = re.sub(r":8888\b", ":" + self._gateway.address.split(":")[1], command.text)
        if SERVE.match(text):
            self._serve(text.removesuffix("&"))
        elif text.endswith("&") or command.comment.startswith(("waits", "keeps running")):
            job = self._terminal.start(text.removesuffix("&"), background=True)
            self._unfinished.append((command, job))
            if "/jms/events/" in text:
                eventually(lambda: job.exchanges or job.exit_code)
        else:
            _check(command, self._terminal.start(text, background=False))

    def finish(self) -> None:
        for command, job in self._unfinished:
            _check(command, job, endless=not command.comment.startswith("waits"))

    def close(self) -> None:
        self._terminal.close()

    def _serve(self, text: str) -> None:
        """The page's own gateway takes over the port."""
        self._gateway.stop()
        if earlier := self._server:
            earlier.end(signal.SIGTERM)
            eventually(lambda: earlier.exit_code)
        server = self._server = self._terminal.start(text, background=True)
        eventually(lambda: LISTENING.search(server.errors) or server.exit_code)
        assert not server.exit_code, f"{text}\n{server.errors}"


def _check(command: Command, job: Job, *, endless: bool = False) -> None:
    shown = re.search(r"\bprints (.*)", command.comment)
    # An ellipsis stands for anything.
    printed = re.compile(".*".join(map(re.escape, shown[1].split("…"))) if shown else "")
    calls_curl = re.search(r"\bcurl\b", command.text)

    def has_answered() -> bool:
        return bool(printed.search(job.output) and (job.exchanges or not calls_curl))

    try:
        eventually(lambda: job.exit_code or (endless and has_answered()))
        assert job.exit_code in ("", "0"), f"it exited with {job.exit_code}"
        for path, status in job.exchanges:
            # A receive that finds nothing shows nothing.
            idle = status == "204" and path.startswith(("/jms/consumption/", "/api/message"))
            if idle or int(status) >= 400:
                assert re.search(rf"\b{status}\b", command.comment), f"it got {status}"
        assert has_answered(), "it did not print what the page says"
    except AssertionError as failure:
        raise AssertionError(f"{command.text}\n{failure}\n{job.output}\n{job.errors}") from None
