"""The entry point."""

import os
import ssl
from threading import Event
from typing import Self, Unpack

from ._http import Call, Transport
from ._message import Message
from ._outgoing import Body, SendOptions, duration
from ._session import Session
from ._subscription import Subscription
from ._worker import Handler, Worker


class Client:
    """A gateway. One client can be shared by threads.

    `url` and `token` default to JMSGATE_URL and JMSGATE_TOKEN. A call that fails in passing is
    repeated, where that is safe, for up to `patience` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        patience: float = 30,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        url = url or os.environ.get("JMSGATE_URL") or "http://127.0.0.1:8888"
        token = os.environ.get("JMSGATE_TOKEN") if token is None else token
        self._session = Session(Transport(url, token, tls), patience)

    def send(
        self,
        address: str,
        body: Body = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[SendOptions],
    ) -> str:
        """Sends a message, and gives its id once it is stored."""
        answer = self._session.submit(Call("production", address), body, options, idempotency_key)
        return answer.headers["jms-message-id"]

    def request(
        self,
        address: str,
        body: Body = None,
        *,
        timeout: float = 10,
        **options: Unpack[SendOptions],
    ) -> Message:
        """Sends a message and gives its reply, or raises `Refused` with `reply-timeout`."""
        if timeout <= 0:
            raise ValueError("timeout must be above 0; use send if no reply is wanted")
        query = {"timeout": duration(timeout), "replies": "1"}
        call = Call("request", address, query, wait=timeout)
        answer = self._session.submit(call, body, options, key=None)
        return Message.from_envelope(answer.envelopes()[0])

    def subscribe(
        self,
        topic: str,
        *,
        selector: str | None = None,
        after: str | None = None,
        stop: Event | None = None,
    ) -> Subscription:
        """Follows a topic from now, or from the cursor `after`, until `stop` is set."""
        return Subscription(self._session, topic, selector, after, stop)

    def worker(
        self,
        address: str,
        handler: Handler,
        *,
        lease: float = 30,
        concurrency: int = 1,
        selector: str | None = None,
        subscription: str | None = None,
    ) -> Worker:
        """A worker for a queue, or for a topic's durable `subscription`. Start it with `run`."""
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        source = {"selector": selector, "subscription": subscription}
        receive = Call("consumption", address, {**source, "lease": duration(lease)})
        return Worker(self._session, receive, handler, lease, concurrency)

    def close(self) -> None:
        """Closes the connections that are kept for reuse."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
