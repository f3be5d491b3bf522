"""When a call is made again."""

import logging
import random
from collections.abc import Callable
from enum import Enum, auto
from threading import Event
from time import monotonic
from typing import TypeVar

from ._errors import JmsgateError, OutcomeUnknown, Refused, Unreachable

# Half of the 10 minutes for which the gateway remembers an idempotency key.
MOST_PATIENCE = 300.0
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 5.0

log = logging.getLogger("jmsgate")

T = TypeVar("T")


class Doubt(Enum):
    """What to do after an attempt that may have taken effect."""

    GIVE_UP = auto()
    """A repeat could do it twice."""
    RESOLVE = auto()
    """A repeat is safe, and the doubt stays until one succeeds."""
    IGNORE = auto()
    """Nothing is lost either way, as with a read."""


def is_passing(error: JmsgateError) -> bool:
    """Whether the same call may succeed later."""
    if isinstance(error, Refused):
        return error.status in (429, 503, 507)
    return isinstance(error, Unreachable | OutcomeUnknown)


def retry(attempt: Callable[[], T], doubt: Doubt, patience: float, stop: Event | None = None) -> T:
    """Starts no attempt after `patience` seconds, nor once `stop` is set."""
    deadline, backoff = monotonic() + patience, _FIRST_PAUSE
    stop = stop or Event()
    unresolved: OutcomeUnknown | None = None
    while True:
        try:
            return attempt()
        except JmsgateError as error:
            if isinstance(error, OutcomeUnknown) and doubt is not Doubt.IGNORE:
                unresolved = error
            pause = max(_retry_after(error), backoff * random.uniform(0.5, 1))
            safe = unresolved is None or doubt is Doubt.RESOLVE
            if safe and is_passing(error) and monotonic() + pause <= deadline:
                if backoff == _FIRST_PAUSE:
                    log.warning("trying again after: %s", error)
                backoff = min(backoff * 2, _LONGEST_PAUSE)
                # The process may have been suspended for longer than the pause.
                if not stop.wait(pause) and monotonic() <= deadline:
                    continue
            if doubt is Doubt.IGNORE and isinstance(error, OutcomeUnknown):
                raise Unreachable(*error.args) from error
            if unresolved is None or unresolved is error:
                raise
            raise OutcomeUnknown(f"{unresolved}; then {error}") from error


def _retry_after(error: JmsgateError) -> float:
    seconds = error.headers.get("retry-after", "") if isinstance(error, Refused) else ""
    return min(float(seconds), MOST_PATIENCE) if seconds.isdecimal() else 0
