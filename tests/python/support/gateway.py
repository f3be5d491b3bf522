"""The real binary, on a loopback port that the system picks."""

import re
import signal
import subprocess
from pathlib import Path
from typing import Any

import httpx

from . import PATIENCE, binary, environment, eventually

LISTENING = re.compile(r"listening on (\S+)\n")


class Gateway:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.address = "127.0.0.1:0"
        self._log = directory / "gateway.log"
        self.start()

    def start(self, config: str = "") -> None:
        """After a stop, it has the same port and data."""
        (self.directory / "gateway.toml").write_text(config)
        command = [str(binary()), "serve", "--listen", self.address, "--config", "gateway.toml"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command, cwd=self.directory, env=environment(), stderr=log
            )
        self.url = eventually(self._listening)
        self.address = self.url.partition("://")[2]

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self._process.send_signal(how)
        self._process.wait(PATIENCE)

    def restart(self, how: signal.Signals = signal.SIGTERM, config: str = "") -> None:
        self.stop(how)
        self.start(config)

    def call(self, method: str, route: str, **more: Any) -> httpx.Response:
        """A request that must succeed, made without the client under test."""
        url = f"{self.url}/jms/{route}"
        answer = httpx.request(method, url, timeout=PATIENCE, trust_env=False, verify=False, **more)
        assert answer.is_success, answer.text
        return answer

    def browse(self, address: str) -> list[Any]:
        return list(self.call("GET", f"browse/{address}?max=1000").json()["messages"])

    def bodies(self, address: str) -> list[str]:
        return [envelope["body"] for envelope in self.browse(address)]

    def describe(self, address: str) -> Any:
        return self.call("GET", f"destinations/{address}").json()

    def _listening(self) -> str | None:
        assert self._process.poll() is None, self._log.read_text()
        found = LISTENING.search(self._log.read_text())
        return found[1] if found else None
