"""The scopes of this process. Exactly one at a time gains new processes; the rest are paused."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import getpid
from typing import Any

from . import _handles, _pools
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
    pid: int
    number: int | None = None  # until the keeper has answered
    outer_label: str | None = None
    is_ending: bool = False  # the keeper has been asked to end it
    pools_at_end: _pools.OpenPools | None = None


class Scopes:
    def __init__(self, address: str) -> None:
        self._address = address
        self._pid = getpid()
        self._connection = Connection(address)
        self._entered: list[Scope] = []  # innermost last

    def close(self) -> None:
        self._connection.close()

    def begin(self, name: str, kind: str, allow: Sequence[str] = ()) -> Scope:
        """Open a scope and enter it. Call `confirm` before running the code that it covers."""
        if self._pid != getpid():
            # The keeper knows a worker by its connection, so a forked child needs its own.
            self._connection.close()
            self._connection = Connection(self._address)
            self._pid = getpid()
        name = name[:_LONGEST_NAME].replace("\0", "\\0").encode(errors="backslashreplace").decode()
        self._tell_innermost("pause")
        self._connection.send({"op": "begin", "name": name, "kind": kind, "allow": allow})
        scope = Scope(name, self._pid)
        self._push(scope)
        return scope

    def confirm(self, scope: Scope) -> None:
        """Wait until the keeper has opened `scope`."""
        if scope.number is None:
            try:
                scope.number = self._connection.receive()["scope"]
            except BaseException:
                self._pop(scope)
                raise

    def enter(self, scope: Scope) -> None:
        self._tell_innermost("pause")
        self._tell(scope, "resume")
        self._push(scope)

    def leave(self, scope: Scope) -> None:
        self._tell(scope, "pause")
        self._pop(scope)

    def ask_to_end(self, scope: Scope, fixtures: Mapping[Scope, object]) -> None:
        """The first half of `end`, which must be the next call."""
        if not scope.is_ending and scope.pid == getpid():
            scope.pools_at_end = _pools.list_open()
            self._ask(scope, "end", ask_first=bool(fixtures))
            scope.is_ending = True

    def end(self, scope: Scope, fixtures: Mapping[Scope, object]) -> Verdict:
        """`fixtures` has the value of each fixture that lives on, oldest first."""
        try:
            self.ask_to_end(scope, fixtures)
            pools = scope.pools_at_end
            answer = self._connection.receive() if scope.pid == getpid() else {}
            if "children" in answer:
                self._hand_over(set(answer["children"]), fixtures)
                answer = self._tell(scope, "end")
            if pools:
                # Do this before the outer scope resumes, or it would get the pool's replacement
                # workers.
                members = answer.get("processes", [])
                stopped = {each["pid"] for each in members if each["fate"] != "running"}
                _pools.shut_down(pools, stopped)
        finally:
            self._pop(scope)
        return Verdict(scope.name, answer.get("failed", False), answer.get("report", "").rstrip())

    def _hand_over(self, children: set[int], fixtures: Mapping[Scope, object]) -> None:
        for fixture, value in fixtures.items():
            for pid in _handles.held_by(value, children):
                self._tell(fixture, "claim", pid=pid)
                children.remove(pid)

    def _tell(self, scope: Scope, op: str, **keys: object) -> dict[str, Any]:
        if scope.pid != getpid():
            return {}  # a forked child inherits the object, but the scope stays its parent's
        self._ask(scope, op, **keys)
        return self._connection.receive()

    def _ask(self, scope: Scope, op: str, **keys: object) -> None:
        self.confirm(scope)
        self._connection.send({"op": op, "scope": scope.number, **keys})

    def _tell_innermost(self, op: str) -> None:
        if self._entered:
            self._tell(self._entered[-1], op)

    def _push(self, scope: Scope) -> None:
        self._entered.append(scope)
        scope.outer_label = os.environ.get(_LABEL)
        os.environ[_LABEL] = scope.name

    def _pop(self, scope: Scope) -> None:
        if scope not in self._entered:
            return
        self._entered.remove(scope)
        if scope.outer_label is None:
            os.environ.pop(_LABEL, None)
        else:
            os.environ[_LABEL] = scope.outer_label
        self._tell_innermost("resume")
