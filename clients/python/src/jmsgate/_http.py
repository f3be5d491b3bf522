"""One HTTP exchange, on a pool of kept-alive connections."""

import json
import selectors
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from queue import Empty, Full, LifoQueue
from time import monotonic
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from ._errors import JmsgateError, OutcomeUnknown, Refused, Unreachable

_CONNECT_TIMEOUT = 10.0
_ANSWER_TIMEOUT = 30.0
_MOST_IDLE_CONNECTIONS = 64
# A server that closes an idle connection just as it is used would put that call in doubt.
_LONGEST_IDLE = 4.0


@dataclass(frozen=True, slots=True)
class Call:
    """A request to `/jms/<action>/<target>`. The gateway may take `wait` seconds to answer it."""

    action: str
    target: str | None = None
    query: Mapping[str, str | None] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    wait: float = 0
    method: str = "POST"

    @property
    def path(self) -> str:
        target = "" if self.target is None else "/" + quote(self.target)
        query = urlencode({name: value for name, value in self.query.items() if value is not None})
        return f"/jms/{self.action}{target}" + (f"?{query}" if query else "")


@dataclass(frozen=True, slots=True)
class Answer:
    """The names of its headers are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError as error:
            raise JmsgateError("the answer is not JSON; is the URL that of a gateway?") from error

    def envelopes(self) -> list[Any]:
        return [] if self.status == 204 else list(self.json()["messages"])


class Transport:
    """Can be shared by threads."""

    def __init__(self, url: str, token: str | None, tls: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("the URL must be like http://localhost:8888, with any token apart")
        token = (token or "").strip()
        if not token.isprintable():
            raise ValueError("the token holds a control character")
        self._url = url
        self._prefix = parts.path.rstrip("/")
        self._credential = {"Authorization": f"Bearer {token}"} if token else {}
        self._open: partial[HTTPConnection] = (
            partial(HTTPSConnection, parts.netloc, context=tls or ssl.create_default_context())
            if parts.scheme == "https"
            else partial(HTTPConnection, parts.netloc)
        )
        self._idle: LifoQueue[tuple[HTTPConnection, float]] = LifoQueue(_MOST_IDLE_CONNECTIONS)

    def exchange(self, call: Call) -> Answer:
        """Makes one attempt, and raises unless it succeeds."""
        connection = self._reuse() or self._connect()
        try:
            answer = self._converse(connection, call)
        except BaseException:
            connection.close()
            raise
        try:
            self._idle.put_nowait((connection, monotonic()))
        except Full:
            connection.close()
        if answer.status >= 300:
            raise _failure(answer)
        return answer

    def close(self) -> None:
        while connection := self._reuse():
            connection.close()

    def _converse(self, connection: HTTPConnection, call: Call) -> Answer:
        headers = {**self._credential, **call.headers}
        try:
            connection.sock.settimeout(call.wait + _ANSWER_TIMEOUT)
            # A refusal can come before the whole body has gone, and says more than a broken pipe.
            with suppress(ConnectionError):
                connection.request(call.method, self._prefix + call.path, call.body, headers)
            response = connection.getresponse()
            received = {name.lower(): value for name, value in response.getheaders()}
            return Answer(response.status, received, response.read())
        except (OSError, HTTPException) as error:
            raise OutcomeUnknown(f"no answer came from {self._url}: {error!r}") from error

    def _connect(self) -> HTTPConnection:
        connection = self._open(timeout=_CONNECT_TIMEOUT)
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            # Trying again would not mend a certificate.
            kind = JmsgateError if isinstance(error, ssl.SSLCertVerificationError) else Unreachable
            raise kind(f"cannot connect to {self._url}: {error}") from error
        return connection

    def _reuse(self) -> HTTPConnection | None:
        while True:
            try:
                connection, since = self._idle.get_nowait()
            except Empty:
                return None
            if monotonic() - since < _LONGEST_IDLE and _is_open(connection):
                return connection
            connection.close()


def _is_open(idle: HTTPConnection) -> bool:
    """The only thing that an idle connection can have to read is its end."""
    if idle.sock is None:
        return False
    with selectors.DefaultSelector() as selector:
        selector.register(idle.sock, selectors.EVENT_READ)
        return not selector.select(0)


def _failure(answer: Answer) -> JmsgateError:
    if answer.headers.get("content-type", "").startswith("application/problem+json"):
        problem = answer.json()
        if problem.get("code") == "outcome-unknown":
            return OutcomeUnknown(problem["detail"])
        if "code" in problem:
            return Refused(answer.status, problem["code"], problem["detail"], answer.headers)
    detail = "the answer is not the gateway's own; check the URL and any proxy"
    if answer.status >= 500:
        # A proxy may have passed the request on before it failed.
        return OutcomeUnknown(f"{answer.status}: {detail}")
    return Refused(answer.status, "not-a-gateway", detail, answer.headers)
