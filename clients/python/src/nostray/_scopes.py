"""The scopes of this process. Exactly one at a time gains new processes; the rest are paused."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import getpid
from threading import enumerate as list_threads
from typing import Any

from . import _handles, _pools
from ._calls import Call, Recorder
from ._connection import Connection

_LABEL = "NOSTRAY_TEST"
# Parametrised ids have no bound, but a request and an environment variable do.
_LONGEST_NAME = 1000
# A call has a path of up to 4 KiB, and a request may have 64 KiB.
_CALLS_IN_A_REQUEST = 12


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
    has_failed: bool = False  # by itself, and not for a leak
    calls: list[Call] = field(default_factory=list)  # not yet told to the keeper
    older_threads: list[threading.Thread] | None = None  # only for a test


class Scopes:
    def __init__(self, address: str) -> None:
        self._address = address
        self._pid = getpid()
        self._connection = Connection(address, self._must_hide_socket)
        self._entered: list[Scope] = []  # innermost last
        self._recorder = Recorder()
        self._recorder.install()

    def close(self) -> None:
        self._recorder.uninstall()
        self._connection.close()

    def begin(
        self, name: str, kind: str, allow: Sequence[str] = (), shared: Sequence[str] = ()
    ) -> Scope:
        """Open a scope and enter it. Call `confirm` before running the code that it covers."""
        if self._pid != getpid():
            # The keeper knows a worker by its connection, so a forked child needs its own.
            self._connection.close()
            self._connection = Connection(self._address, self._must_hide_socket)
            self._pid = getpid()
        name = name[:_LONGEST_NAME].replace("\0", "\\0").encode(errors="backslashreplace").decode()
        self._tell_innermost("pause")
        self._connection.send(
            {"op": "begin", "name": name, "kind": kind, "allow": allow, "shared": shared}
        )
        scope = Scope(name, self._pid, older_threads=list_threads() if kind == "test" else None)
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
        self._tell_calls(scope)
        self._tell(scope, "pause")
        self._pop(scope)

    def ask_to_end(self, scope: Scope, fixtures: Mapping[Scope, object]) -> None:
        """The first half of `end`, which must be the next call."""
        if not scope.is_ending and scope.pid == getpid():
            scope.pools_at_end = _pools.list_open()
            self._tell_calls(scope)
            if scope.older_threads is not None:
                self._recorder.background.update(
                    set(list_threads()).difference(scope.older_threads)
                )
            ask_first = bool(fixtures or self._recorder.background)
            self._ask(scope, "end", ask_first=ask_first, failed=scope.has_failed)
            scope.is_ending = True

    def end(self, scope: Scope, fixtures: Mapping[Scope, object]) -> Verdict:
        """`fixtures` has the value of each fixture that lives on, oldest first."""
        try:
            self.ask_to_end(scope, fixtures)
            pools = scope.pools_at_end
            answer = self._connection.receive() if scope.pid == getpid() else {}
            if "children" in answer:
                self._tell_calls(scope)  # another thread may have started one of them just now
                self._hand_over(set(answer["children"]), fixtures)
                answer = self._tell(scope, "end", failed=scope.has_failed)
            if pools:
                # Do this before the outer scope resumes, or it would get the pool's replacement
                # workers.
                members = answer.get("processes", [])
                stopped = {each["pid"] for each in members if each["fate"] != "running"}
                _pools.shut_down(pools, stopped)
        finally:
            self._pop(scope)
        return Verdict(scope.name, answer.get("failed", False), answer.get("report", "").rstrip())

    def share(self, what: int | str) -> None:
        """Share the process with this pid, or those of the innermost scope with this text."""
        if self._entered:
            scope = self._entered[-1]
            self.confirm(scope)
            if isinstance(what, str):
                self._tell(scope, "share", text=what)
            elif scope.pid == getpid():
                self._connection.send({"op": "share", "pid": what})
                self._connection.receive()

    def _must_hide_socket(self) -> bool:
        # With psutil, a test can list the sockets of its process, and may expect to find none.
        return "psutil" in sys.modules and not all(scope.is_ending for scope in self._entered)

    def _tell_calls(self, scope: Scope) -> None:
        scope.calls += self._recorder.take_background_calls()
        while calls := scope.calls[:_CALLS_IN_A_REQUEST]:
            del scope.calls[: len(calls)]
            self._tell(scope, "spawned", calls=[call.to_json() for call in calls])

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
        self._recorder.calls = scope.calls
        scope.outer_label = os.environ.get(_LABEL)
        os.environ[_LABEL] = scope.name

    def _pop(self, scope: Scope) -> None:
        if scope not in self._entered:
            return
        self._entered.remove(scope)
        self._recorder.calls = self._entered[-1].calls if self._entered else None
        if scope.outer_label is None:
            os.environ.pop(_LABEL, None)
        else:
            os.environ[_LABEL] = scope.outer_label
        self._tell_innermost("resume")
