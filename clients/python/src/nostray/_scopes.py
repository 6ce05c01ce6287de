"""The scopes of this process. Exactly one at a time gains new processes; the rest are paused."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from os import getpid
from typing import Any

from ._connection import Connection

_LABEL = "NOSTRAY_TEST"
# Parametrised ids have no bound, but a request and an environment variable do.
_LONGEST_NAME = 1000


@dataclass(frozen=True)
class Verdict:
    name: str
    failed: bool
    report: str


@dataclass(eq=False)
class Scope:
    name: str
    number: int
    keeper: Keeper
    pid: int
    outer_label: str | None = None

    def tell(self, op: str) -> dict[str, Any]:
        # A forked child inherits this object, but the scope stays its parent's.
        return self.keeper.ask({"op": op, "scope": self.number}) if self.pid == getpid() else {}


# Innermost last. It belongs to the process, because a test may run another pytest inside it.
_entered: list[Scope] = []


class Keeper:
    def __init__(self, address: str) -> None:
        self._address = address
        self._pid = getpid()
        self._connection = Connection(address)

    def ask(self, request: dict[str, object]) -> dict[str, Any]:
        if self._pid != getpid():
            # The keeper knows a worker by its connection, so a forked child needs its own.
            self._connection.close()
            self._connection = Connection(self._address)
            self._pid = getpid()
        return self._connection.ask(request)

    def close(self) -> None:
        self._connection.close()
        _entered[:] = [scope for scope in _entered if scope.keeper is not self]

    def begin(self, name: str, kind: str, allow: Sequence[str] = ()) -> Scope:
        """Open a scope and enter it."""
        name = name[:_LONGEST_NAME].replace("\0", "\\0").encode(errors="backslashreplace").decode()
        _tell_innermost("pause")
        answer = self.ask({"op": "begin", "name": name, "kind": kind, "allow": allow})
        scope = Scope(name, answer["scope"], self, self._pid)
        _push(scope)
        return scope


def enter(scope: Scope) -> None:
    _tell_innermost("pause")
    scope.tell("resume")
    _push(scope)


def leave(scope: Scope) -> None:
    scope.tell("pause")
    _pop(scope)


def end(scope: Scope) -> Verdict:
    try:
        answer = scope.tell("end")
    finally:
        _pop(scope)
    return Verdict(scope.name, answer.get("failed", False), answer.get("report", "").rstrip())


def _tell_innermost(op: str) -> None:
    if _entered:
        _entered[-1].tell(op)


def _push(scope: Scope) -> None:
    _entered.append(scope)
    scope.outer_label = os.environ.get(_LABEL)
    os.environ[_LABEL] = scope.name


def _pop(scope: Scope) -> None:
    if scope not in _entered:
        return
    _entered.remove(scope)
    if scope.outer_label is None:
        os.environ.pop(_LABEL, None)
    else:
        os.environ[_LABEL] = scope.outer_label
    _tell_innermost("resume")
