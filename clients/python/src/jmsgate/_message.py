"""Messages, to and from the gateway's JSON envelopes."""

import base64
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from email.message import EmailMessage
from typing import Any, Literal, Self, TypeAlias, TypedDict

ENVELOPE = "application/vnd.jms.envelope+json"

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """A message that was received."""

    id: str
    destination: str
    body: bytes
    content_type: str | None
    message_type: str
    properties: Mapping[str, Any]
    priority: int
    persistent: bool
    timestamp: datetime
    expires: datetime | None
    delivery_count: int
    group: str | None
    correlation_id: str | None
    type: str | None
    reply_to: str | None
    traceparent: str | None
    receipt: str | None
    cursor: str | None

    @property
    def text(self) -> str:
        """The body, decoded by the charset of its content type or else as UTF-8."""
        head = EmailMessage()
        head["Content-Type"] = self.content_type or "text/plain"
        return self.body.decode(head.get_content_charset("utf-8"))

    def json(self) -> Any:
        """The body, parsed as JSON."""
        return json.loads(self.text)

    @classmethod
    def from_envelope(cls, envelope: Mapping[str, Any]) -> Self:
        encoded, expires = envelope.get("bodyBase64"), envelope.get("expires")
        return cls(
            id=envelope["id"],
            destination=envelope["destination"],
            body=base64.b64decode(encoded) if encoded else envelope.get("body", "").encode(),
            content_type=envelope.get("contentType"),
            message_type=envelope["messageType"],
            properties=envelope.get("properties", {}),
            priority=envelope["priority"],
            persistent=envelope["persistent"],
            timestamp=datetime.fromisoformat(envelope["timestamp"]),
            expires=datetime.fromisoformat(expires) if expires else None,
            delivery_count=envelope["deliveryCount"],
            group=envelope.get("group"),
            correlation_id=envelope.get("correlationId"),
            type=envelope.get("type"),
            reply_to=envelope.get("replyTo"),
            traceparent=envelope.get("traceparent"),
            receipt=envelope.get("receipt"),
            cursor=envelope.get("cursor"),
        )


def to_envelope(body: Body, options: SendOptions) -> bytes:
    """An unknown option is passed on, so that the gateway names it and the nearest known one."""
    envelope = {_camel_case(name): _member(name, value) for name, value in options.items()}
    if isinstance(body, bytes):
        envelope["bodyBase64"] = base64.b64encode(body).decode()
    elif body is not None:
        envelope["body"] = body
    return json.dumps(envelope, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def duration(seconds: float) -> str:
    """Rounds up, since 0 would mean "never" for a time to live."""
    return f"{math.ceil(seconds * 1000)}ms"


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
