"""The ways in which a call fails."""

from collections.abc import Mapping


class JmsgateError(Exception):
    """Any failure of a call."""


class Unreachable(JmsgateError):
    """The gateway could not be reached, and nothing was sent or settled."""


class OutcomeUnknown(JmsgateError):
    """The call may or may not have taken effect."""


class Refused(JmsgateError):
    """The gateway answered with an error. Its `code` is stable, and its `detail` is for people."""

    def __init__(self, status: int, code: str, detail: str, headers: Mapping[str, str]) -> None:
        super().__init__(status, code, detail, headers)
        self.status = status
        self.code = code
        self.detail = detail
        self.headers = headers

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.detail}"
