"""One connection to the keeper: a JSON line out, a JSON line back."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable

# Imported by name, so that a test which patches the json module does not affect them.
from json import JSONDecoder, JSONEncoder
from typing import Any

from . import _sys

_encode = JSONEncoder(separators=(",", ":")).encode
_decode = JSONDecoder().decode


class KeeperError(Exception):
    """The keeper cannot be reached, or refused a request."""


class Connection:
    """It connects when there is something to send."""

    def __init__(self, address: str, should_close: Callable[[], bool] = lambda: False) -> None:
        """`should_close` is asked after each answer."""
        self._address = address
        self._should_close = should_close
        self._lines: io.BufferedReader | None = None
        self._unanswered = 0

    def send(self, request: dict[str, object]) -> None:
        try:
            if self._lines is None:
                self._stream = _sys.connect(self._address)
                self._lines = io.BufferedReader(self._stream)
        except OSError as error:
            raise KeeperError(f"cannot reach the keeper in NOSTRAY_SOCKET: {error}") from error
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
            while self._lines and self._unanswered:
                line = self._lines.readline()
                self._unanswered -= 1
        except OSError as error:
            raise KeeperError(f"lost the keeper: {error}") from error
        if not line.endswith(b"\n"):
            raise KeeperError("the keeper closed the connection")
        if self._should_close():
            self.close()
        try:
            answer: dict[str, Any] = _decode(line.decode())
        except ValueError as error:
            raise KeeperError(f"the keeper's answer is not JSON: {line[:80]!r}") from error
        if "error" in answer:
            raise KeeperError(f"the keeper refused a request: {answer['error']}")
        return answer

    def close(self) -> None:
        lines, self._lines, self._unanswered = self._lines, None, 0
        if lines:
            lines.close()


def is_member_at(address: str) -> bool:
    """Whether a guard at this address has this process in its tree.

    The address may be left over from a run that has ended, or have been carried into a sandbox.
    """
    with contextlib.closing(Connection(address)) as connection:
        try:
            connection.send({"op": "begin", "name": "pytest", "kind": "fixture"})
            connection.send({"op": "end", "scope": connection.receive()["scope"]})
            connection.receive()
        except KeeperError:
            return False
    return True
