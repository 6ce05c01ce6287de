"""One connection to the keeper: a JSON line out, a JSON line back."""

from __future__ import annotations

import io

# Imported by name, so that a test which patches the json module does not affect them.
from json import JSONDecoder, JSONEncoder
from typing import Any

from . import _sys

_encode = JSONEncoder(separators=(",", ":")).encode
_decode = JSONDecoder().decode


class KeeperError(Exception):
    """The keeper cannot be reached, or refused a request."""


class Connection:
    def __init__(self, address: str) -> None:
        try:
            self._stream = _sys.connect(address)
        except OSError as error:
            raise KeeperError(f"cannot reach the keeper in NOSTRAY_SOCKET: {error}") from error
        self._lines = io.BufferedReader(self._stream)
        self._unanswered = 0

    def send(self, request: dict[str, object]) -> None:
        try:
            unsent = _encode({"v": 1, **request}).encode() + b"\n"
            while unsent:
                unsent = unsent[self._stream.write(unsent) :]
        except OSError as error:
            raise KeeperError(f"lost the keeper: {error}") from error
        self._unanswered += 1

    def receive(self) -> dict[str, Any]:
        """The answer to the last request."""
        line = b""
        try:
            # Several answers are pending if Ctrl-C or a test's alarm interrupted an earlier wait.
            while self._unanswered:
                line = self._lines.readline()
                self._unanswered -= 1
        except OSError as error:
            raise KeeperError(f"lost the keeper: {error}") from error
        if not line.endswith(b"\n"):
            raise KeeperError("the keeper closed the connection")
        try:
            answer: dict[str, Any] = _decode(line.decode())
        except ValueError as error:
            raise KeeperError(f"the keeper's answer is not JSON: {line[:80]!r}") from error
        if "error" in answer:
            raise KeeperError(f"the keeper refused a request: {answer['error']}")
        return answer

    def close(self) -> None:
        self._lines.close()
