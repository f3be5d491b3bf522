"""What the tests share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from time import monotonic, sleep
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[3]

# In seconds. It only keeps a broken test from hanging.
PATIENCE = 60

T = TypeVar("T")


def binary() -> Path:
    path = os.environ.get("JMSGATE_BIN")
    assert path, "set JMSGATE_BIN to the path of the jmsgate binary"
    return Path(path).resolve(strict=True)


def environment(**variables: str) -> dict[str, str]:
    """For a child process: none of the developer's own gateway, credentials or proxies."""
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "clients/python/src"),
        "LC_ALL": "C.UTF-8",
        **variables,
    }


def eventually(find: Callable[[], T | None]) -> T:
    """The first result that is true."""
    deadline = monotonic() + PATIENCE
    while not (found := find()):
        assert monotonic() < deadline, "what the test waits for did not happen"
        sleep(0.02)
    return found
