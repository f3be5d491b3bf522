"""A shell in which a page's commands run, as if a reader typed them."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from support import ROOT, binary, environment, eventually

# Nothing else is on the PATH, so a new example that would change the machine fails to start.
TOOLS = "cat cmp curl cut date diff echo grep head java jq openssl printf python3 sed seq sh"
TOOLS += " sha256sum sleep sort tail tee tr true false wc xargs"

# What curl's --verbose says of a request, and of its final answer.
EXCHANGE = re.compile(r"^> [A-Z]+ (\S+) HTTP/.*?< HTTP/\S+ ([2-5]\d\d)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Job:
    """A command that was started. Its outcome is in files that begin with `stem`."""

    stem: Path

    def read(self, suffix: str) -> str:
        path = self.stem.with_suffix(suffix)
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def output(self) -> str:
        return self.read(".out")

    @property
    def errors(self) -> str:
        return self.read(".err")

    @property
    def exit_code(self) -> str:
        """Empty while it runs."""
        return self.read(".exit").strip()

    @property
    def exchanges(self) -> list[tuple[str, str]]:
        """The path and the status of each of curl's requests."""
        return EXCHANGE.findall(self.errors)

    def end(self, how: signal.Signals) -> None:
        """For one in the background, which has a process group of its own."""
        group = int(eventually(lambda: self.read(".pid").strip()))
        if not self.exit_code:
            with suppress(ProcessLookupError):
                os.killpg(group, how)


class Terminal:
    def __init__(self, directory: Path, address: str) -> None:
        self._scratch = directory / ".terminal"
        self._scratch.mkdir()
        self._background: list[Job] = []
        self._count = 0
        for tool in TOOLS.split():
            found = shutil.which(tool, path=environment()["PATH"])
            assert found, f"install {tool}"
            (self._scratch / tool).symlink_to(found)
        (self._scratch / "jmsgate").symlink_to(binary())
        (directory / "examples").symlink_to(ROOT / "examples")
        # Whatever host an example names, curl reaches only the test's gateway.
        (self._scratch / ".curlrc").write_text(f"verbose\nsilent\nconnect-to ::{address}\n")
        variables = environment(
            PATH=str(self._scratch),
            HOME=str(directory),
            CURL_HOME=str(self._scratch),
            JMSGATE_DATA=str(self._scratch / "data"),
            JMSGATE_LISTEN=address,
            JMSGATE_URL=f"http://{address}",
        )
        self._bash = subprocess.Popen(
            [shutil.which("bash") or "bash", "-u", "-o", "pipefail"],
            cwd=directory,
            env=variables,
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def start(self, command: str, *, background: bool) -> Job:
        self._count += 1
        job = Job(self._scratch / str(self._count))
        job.stem.with_suffix(".sh").write_text(command + "\n")
        stem = quote(str(job.stem))
        line = f"source {stem}.sh </dev/null >{stem}.out 2>{stem}.err; echo $? >{stem}.exit"
        if background:
            self._background.append(job)
            # The trap lets the subshell outlive a SIGTERM to its group, and write the exit code.
            line = f"set -m; (set +m; trap : TERM; {line}) & echo $! >{stem}.pid; set +m"
        print(line, file=self._bash.stdin, flush=True)
        return job

    def close(self) -> None:
        for job in self._background:
            job.end(signal.SIGKILL)
        os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()
