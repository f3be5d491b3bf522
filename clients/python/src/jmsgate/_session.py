"""Calls with the retries that each kind allows."""

import math
from dataclasses import replace
from threading import Event
from uuid import uuid4

from ._errors import JmsgateError
from ._http import Answer, Call, Transport
from ._outgoing import Body, SendOptions, carrying, duration
from ._retry import MOST_PATIENCE, Doubt, is_passing, retry

# A long poll that is cut off can lose a delivery, so one that must be stoppable is kept short.
_STOPPABLE_WAIT = 1.0
_WAIT = 20.0


class Session:
    def __init__(self, transport: Transport, patience: float) -> None:
        if not 0 <= patience <= MOST_PATIENCE:
            raise ValueError(f"patience must be from 0 to {MOST_PATIENCE:.0f} seconds")
        self._transport = transport
        self._patience = patience
        self._features: list[str] | None = None

    def call(self, call: Call, doubt: Doubt) -> Answer:
        return retry(lambda: self._transport.exchange(call), doubt, self._patience)

    def submit(self, call: Call, body: Body, options: SendOptions, key: str | None) -> Answer:
        """Sends a message at most once. A broker with no keys refuses a `key` of the caller's."""
        call = carrying(call, body, options)
        if key is None and not self._has_keys():
            return self.call(call, Doubt.GIVE_UP)
        headers = {**call.headers, "Idempotency-Key": uuid4().hex if key is None else key}
        return self.call(replace(call, headers=headers), Doubt.RESOLVE)

    def poll(self, receive: Call, stop: Event | None) -> Answer | None:
        """Insists on a long poll."""
        wait = _WAIT if stop is None else _STOPPABLE_WAIT
        query = {**receive.query, "wait": duration(wait)}
        return self.insist(replace(receive, query=query, wait=wait), stop)

    def insist(self, call: Call, stop: Event | None) -> Answer | None:
        """Repeats a harmless call through any outage. It gives None if it is stopped first."""
        if stop and stop.is_set():
            return None
        try:
            return retry(lambda: self._transport.exchange(call), Doubt.IGNORE, math.inf, stop)
        except JmsgateError as error:
            if is_passing(error):
                return None
            raise

    def close(self) -> None:
        self._transport.close()

    def _has_keys(self) -> bool:
        if self._features is None:
            answer = self.call(Call("capabilities", method="GET"), Doubt.IGNORE)
            self._features = list(answer.json()["features"])
        return "idempotency" in self._features
