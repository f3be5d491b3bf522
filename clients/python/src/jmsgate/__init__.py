"""A client for jmsgate, the HTTP messaging gateway."""

from ._client import Client
from ._errors import JmsgateError, OutcomeUnknown, Refused, Unreachable
from ._message import Message
from ._outgoing import Body, SendOptions
from ._subscription import Gap, Subscription
from ._worker import Reject, Worker

__all__ = [
    "Body",
    "Client",
    "Gap",
    "JmsgateError",
    "Message",
    "OutcomeUnknown",
    "Refused",
    "Reject",
    "SendOptions",
    "Subscription",
    "Unreachable",
    "Worker",
]
