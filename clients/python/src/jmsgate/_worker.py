"""Handling leased messages."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from http import HTTPStatus
from threading import Event
from typing import TypeAlias

from ._errors import JmsgateError, Refused
from ._http import Call
from ._lease import LeaseKeeper
from ._message import Message
from ._outgoing import Body
from ._retry import Doubt, log
from ._session import Session

Handler: TypeAlias = Callable[[Message], Body]

# In characters, so that it fits an option's 4 KiB in any alphabet.
_LONGEST_REASON = 500


class Reject(Exception):
    """Raised by a handler to make its message a dead letter at once. Its text is the reason."""


class Worker:
    """Gives each message of a queue or durable subscription to a handler, at least once."""

    def __init__(
        self, session: Session, receive: Call, handler: Handler, lease: float, concurrency: int
    ) -> None:
        self._session, self._receive, self._handler = session, receive, handler
        self._lease, self._concurrency = lease, concurrency
        self._stopping = Event()

    def run(self) -> None:
        """Works until `stop`, Ctrl-C or a lasting refusal, and then finishes what it has begun."""
        with ThreadPoolExecutor(self._concurrency, "jmsgate-worker") as threads:
            try:
                loops = [threads.submit(self._loop) for _ in range(self._concurrency)]
                wait(loops, return_when=FIRST_EXCEPTION)
            finally:
                self.stop()
        for loop in loops:
            loop.result()

    def stop(self) -> None:
        """Returns at once, so a handler or a signal handler can call it."""
        if not self._stopping.is_set():
            self._stopping.set()

    def _loop(self) -> None:
        with closing(LeaseKeeper(self._session, self._lease)) as keeper:
            while answer := self._session.poll(self._receive, self._stopping):
                if answer.status == HTTPStatus.NO_CONTENT:
                    continue
                message = Message.from_answer(answer)
                try:
                    with keeper.holding(message):
                        self._handle(message)
                except JmsgateError as error:
                    log.warning("%s was not settled, and may come again: %s", message.id, error)

    def _handle(self, message: Message) -> None:
        if self._stopping.is_set():
            self._settle("release", message, count="false")
            return
        try:
            reply = self._handler(message)
        except Reject as rejection:
            # It may quote the message's JSON, which can hold half a surrogate pair.
            reason = str(rejection)[:_LONGEST_REASON].encode(errors="replace").decode()
            self._settle("reject", message, reason=reason)
        except Exception:
            log.exception("the handler failed on %s", message.id)
            self._settle("release", message)
        else:
            if reply is None or message.reply_to is None:
                self._settle("ack", message)
            else:
                self._reply(message, reply)

    def _reply(self, request: Message, body: Body) -> None:
        try:
            self._session.submit(Call("reply", request.receipt), body, {}, key=None)
        except (Refused, TypeError, ValueError) as error:
            # The gateway has then acknowledged the request all the same.
            if isinstance(error, Refused) and error.code == "inbox-gone":
                return
            log.error("the reply to %s was not sent: %s", request.id, error)
            self._settle("release", request)

    def _settle(self, action: str, message: Message, **query: str) -> None:
        self._session.call(Call(action, message.receipt, query), Doubt.RESOLVE)
