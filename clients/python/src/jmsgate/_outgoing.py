"""Messages to send, and the calls that carry them."""

import base64
import json
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypedDict

from ._http import Call
from ._message import ENVELOPE

_LARGE_BODY = 8192
# In characters, so that once it is encoded it fits any proxy's 8 KiB.
_LONGEST_QUERY = 500
_PLAIN_HEADER = re.compile(r"(?!.*envelope)[\w.+/-]+(; ?charset=utf-8)?", re.ASCII | re.IGNORECASE)

Body: TypeAlias = str | bytes | dict[str, Any] | list[Any] | None


class SendOptions(TypedDict, total=False):
    """What a message has besides its body. Durations are in seconds."""

    content_type: str
    message_type: Literal["text", "bytes", "map", "stream", "object", "message"]
    properties: Mapping[str, Any]
    priority: int
    persistent: bool
    ttl: float
    delay: float
    expires: datetime
    deliver_at: datetime
    group: str
    correlation_id: str
    type: str
    reply_to: str
    traceparent: str


def carrying(call: Call, body: Body, options: SendOptions) -> Call:
    """An unknown option is passed on, so that the gateway names it and the nearest known one."""
    members = {name: _member(name, value) for name, value in options.items() if value is not None}
    if not isinstance(body, str | bytes | None):
        if "message_type" in members:
            return _enveloped(call, body, members)
        body = _json(body)
        members.setdefault("content_type", "application/json")
    if body is None or len(body) < _LARGE_BODY:
        return _enveloped(call, body, members)
    return _unwrapped(call, body, members) or _enveloped(call, body, members)


def duration(seconds: float) -> str:
    """Rounds up, since 0 would mean "never" for a time to live."""
    return f"{math.ceil(seconds * 1000)}ms"


def _enveloped(call: Call, body: Body, members: Mapping[str, object]) -> Call:
    """An envelope can carry any options, of any length."""
    envelope = {_camel_case(name): value for name, value in members.items()}
    if isinstance(body, bytes):
        envelope["bodyBase64"] = base64.b64encode(body).decode()
    elif body is not None:
        envelope["body"] = body
    return replace(call, headers={"Content-Type": ENVELOPE}, body=_json(envelope).encode())


def _unwrapped(call: Call, body: str | bytes, members: Mapping[str, object]) -> Call | None:
    """A large body is many times quicker to send as it is, if its options mean the same so."""
    query = {
        name.replace("_", "-"): value if isinstance(value, str) else _json(value)
        for name, value in members.items()
    }
    if isinstance(body, str):
        query.setdefault("content-type", "text/plain;charset=UTF-8")
    headers = {name: query.pop(name) for name in query.keys() & {"content-type", "traceparent"}}
    fits = (
        members.keys() <= SendOptions.__annotations__.keys() - {"message_type"}
        and all(map(_PLAIN_HEADER.fullmatch, headers.values()))
        and len(_json(members)) <= _LONGEST_QUERY
    )
    if not fits:
        return None
    raw = body.encode() if isinstance(body, str) else body
    return replace(call, query={**call.query, **query}, headers=headers, body=raw)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _member(name: str, value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if name in ("ttl", "delay") and isinstance(value, int | float):
        return duration(value)
    return value


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
