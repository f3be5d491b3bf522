"""Messages that were received."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from urllib.parse import unquote

from ._errors import JmsgateError
from ._http import Answer

ENVELOPE = "application/vnd.jms.envelope+json"

_CHARSET = re.compile(r';\s*charset\s*=\s*"?([^\s";]+)', re.IGNORECASE)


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
        charset = _CHARSET.search(self.content_type or "")
        return self.body.decode(charset[1] if charset else "utf-8")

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

    @classmethod
    def from_answer(cls, answer: Answer) -> Self:
        """From a receive with no `max`, which spares the body the way through JSON."""
        headers = answer.headers
        if headers.get("content-type") == ENVELOPE:
            return cls.from_envelope(answer.json())
        if "jms-message-id" not in headers:
            raise JmsgateError("the answer is not a message; is the URL that of a gateway?")

        def text(name: str) -> str | None:
            return unquote(headers[name]) if name in headers else None

        expires = headers.get("jms-expires")
        return cls(
            id=unquote(headers["jms-message-id"]),
            destination=unquote(headers["jms-destination"]),
            body=answer.body,
            content_type=headers.get("content-type"),
            message_type=headers["jms-message-type"],
            properties=json.loads(headers.get("jms-properties", "{}")),
            priority=int(headers["jms-priority"]),
            persistent=headers["jms-persistent"] == "true",
            timestamp=datetime.fromisoformat(headers["jms-timestamp"]),
            expires=datetime.fromisoformat(expires) if expires else None,
            delivery_count=int(headers["jms-delivery-count"]),
            group=text("jms-group"),
            correlation_id=text("jms-correlation-id"),
            type=text("jms-type"),
            reply_to=text("jms-reply-to"),
            traceparent=headers.get("traceparent"),
            receipt=headers.get("jms-receipt"),
            cursor=headers.get("jms-cursor"),
        )
