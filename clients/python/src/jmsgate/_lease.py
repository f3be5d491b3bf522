"""Keeping a lease alive while its message is handled."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from ._errors import JmsgateError
from ._http import Call
from ._message import Message
from ._outgoing import duration
from ._retry import log
from ._session import Session


class LeaseKeeper:
    """Extends whichever lease is held at each tick, so a quick handler pays nothing for it."""

    def __init__(self, session: Session, lease: float) -> None:
        self._session, self._lease = session, lease
        self._held: tuple[Message, Event] | None = None
        self._closed = Event()
        Thread(target=self._tick, name="jmsgate-lease", daemon=True).start()

    @contextmanager
    def holding(self, message: Message) -> Iterator[None]:
        settled = Event()
        self._held = message, settled
        try:
            yield
        finally:
            self._held = None
            settled.set()

    def close(self) -> None:
        self._closed.set()

    def _tick(self) -> None:
        while not self._closed.wait(self._lease / 3):
            if held := self._held:
                self._extend(*held)

    def _extend(self, message: Message, settled: Event) -> None:
        extend = Call("extend", message.receipt, {"lease": duration(self._lease)})
        try:
            self._session.insist(extend, settled)
        except JmsgateError as error:
            # Settling reports a lost lease, and this one may only have lost a race with it.
            log.info("the lease of %s was not extended: %s", message.id, error)
