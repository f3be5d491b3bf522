"""Following a topic by its cursors."""

from collections import deque
from dataclasses import dataclass
from threading import Event
from typing import Self

from ._errors import Refused
from ._http import Answer, Call
from ._message import Message
from ._retry import Doubt
from ._session import Session

_PAGE = "100"


@dataclass(frozen=True, slots=True)
class Gap:
    """Messages may have been missed before `cursor`."""

    detail: str
    cursor: str


class Subscription:
    """An iterator over a topic's messages and gaps. It holds nothing that needs closing."""

    def __init__(
        self,
        session: Session,
        topic: str,
        selector: str | None,
        after: str | None,
        stop: Event | None,
    ) -> None:
        # Anywhere else, a receive with no lease would remove messages.
        if not topic.startswith("topic/"):
            raise ValueError(f"{topic!r} is not topic/<name>; use a worker to read a queue")
        self._session, self._topic, self._selector, self._stop = session, topic, selector, stop
        self._unread: deque[Message | Gap] = deque()
        self._fetched = after
        if after is None:
            self._take(session.call(self._receive(wait="0"), Doubt.IGNORE))
        self._cursor = None if self._unread else self._fetched

    @property
    def cursor(self) -> str | None:
        """As `after`, it resumes with whatever follows the last item that was given."""
        return self._cursor

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message | Gap:
        while not self._unread:
            self._cursor = self._fetched
            try:
                answer = self._session.poll(self._receive(), self._stop)
            except Refused as refusal:
                if refusal.code != "cursor-expired":
                    raise
                self._fetched = refusal.headers["jms-cursor"]
                self._unread.append(Gap(refusal.detail, self._fetched))
            else:
                if answer is None:
                    raise StopIteration
                self._take(answer)
        item = self._unread.popleft()
        self._cursor = item.cursor
        return item

    def _receive(self, wait: str | None = None) -> Call:
        query = {"selector": self._selector, "after": self._fetched, "max": _PAGE, "wait": wait}
        return Call("consumption", self._topic, query)

    def _take(self, answer: Answer) -> None:
        self._unread.extend(map(Message.from_envelope, answer.envelopes()))
        self._fetched = answer.headers["jms-cursor"]
