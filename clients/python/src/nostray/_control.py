"""The client of the control protocol, which the blocking and the asyncio interfaces share.

A thread for each tree reads the connection and completes futures. The guard stays until the host
closes the connection, so somebody has to read even while the host is busy with other things.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from . import _transport
from ._options import Options, milliseconds, signal_text
from ._outcome import (
    GuardError,
    LimitExceeded,
    Outcome,
    ProcessInfo,
    UnconfirmedError,
    lost_guard,
    outcome_of,
    processes_of,
    returncode_of,
)

# A guard that is silent for this many seconds is taken to be frozen.
PATIENCE = 10.0
# How often a waiting caller checks that the guard is still there.
CHECK_INTERVAL = 0.25
# `nostray contain` exits with these, and they stand in where the command's status is not known.
_UNCONFIRMED_STATUS = 122
_LOST_STATUS = 125


def _future() -> Future[Any]:
    future: Future[Any] = Future()
    # A running future cannot be cancelled, so one cancelled task does not disturb other waiters.
    future.set_running_or_notify_cancel()
    return future


class Control:
    def __init__(self, channel: _transport.Channel, command: list[str], options: Options) -> None:
        self.options = options
        self.pid: int | None = None
        self.outcome: Outcome | None = None
        self.is_detached = False
        # The futures only announce a change: `started` the first event, and `ended` the last.
        self.started = _future()
        self.ended = _future()
        self.settled = _future() if options.get("hold") else self.ended
        """Done when a `wait` may return: for a held tree, that is at the command's exit."""

        self._channel = channel
        self.command = command
        self._host = os.getpid()
        self._exit_status: int | None = None
        self._error: dict[str, Any] | None = None
        self._reader: threading.Thread | None = None
        self._ping: tuple[Future[Any], float] | None = None
        self._ids = itertools.count()
        self._detach_ids: set[int] = set()
        self._pending: dict[int, Future[Any]] = {}
        # The lock keeps requests whole, and off a closed channel. A signal handler of the host may
        # make a request while its thread is in the middle of another, so the lock is reentrant.
        self._lock = threading.RLock()
        self._is_open = True
        self._has_ended = False

    def guarded_command(self, contain: list[str]) -> list[str]:
        return [*contain, f"--control={self._channel.address}", "--", *self.command]

    def start_reading(self, reap_guard: Callable[[], object] = lambda: None) -> None:
        reader = threading.Thread(target=self._read, args=[reap_guard], name="nostray", daemon=True)
        reader.start()
        self._reader = reader

    def abandon(self) -> None:
        """Stops waiting for a guard that has not connected."""
        if self._reader:
            self._channel.interrupt_accept()
        else:
            self._close()

    def join(self) -> None:
        """After the end, waits for the reader to reap the guard and exit."""
        # The guard of a detached tree stays as long as the command does.
        if self._reader and self.ended.done() and not self.is_detached:
            self._reader.join(PATIENCE)

    @property
    def is_inherited(self) -> bool:
        return os.getpid() != self._host

    def check_host(self) -> None:
        if self.is_inherited:
            raise GuardError(f"the tree belongs to process {self._host}, and not to its forks")

    def start_error(self, guard_status: int | None) -> Exception:
        """Why the command has no pid."""
        if self._error is None:
            status = "" if guard_status is None else f" and exited with {guard_status}"
            return GuardError(f"nostray did not start {self.command[0]!r}{status}")
        if self._error["errno"]:
            return _transport.start_error(self._error["errno"], self.command[0])
        if self._error["code"]:
            number = getattr(errno, self._error["code"], errno.EINVAL)
            return OSError(number, os.strerror(number), self.command[0])
        return GuardError(f"cannot start {self.command[0]!r}: {self._error['message']}")

    @property
    def returncode(self) -> int | None:
        if self.outcome is None:
            return self._exit_status if self.options.get("hold") else None
        if self.outcome.returncode is not None:
            return self.outcome.returncode
        return _LOST_STATUS if self.outcome.ended_by == "keeper_lost" else _UNCONFIRMED_STATUS

    def final_outcome(self) -> Outcome:
        """The outcome of a tree that has ended, or the error that takes its place."""
        if self.is_detached:
            raise GuardError("the tree was detached")
        if self.outcome is None:
            raise self.start_error(None)
        if self.outcome.verdict == "unconfirmed":
            raise UnconfirmedError(self.outcome)
        return self.outcome

    def wait_result(self, args: Any) -> int:
        """What `wait` returns or raises, once `settled` is done."""
        ended_by = self.final_outcome().ended_by if self.ended.done() else None
        if ended_by == "timeout":
            raise subprocess.TimeoutExpired(args, self.options.get("timeout") or 0)
        if ended_by in ("idle", "memory", "processes"):
            raise LimitExceeded(args, self.options.get("idle_timeout") or 0, ended_by=ended_by)
        assert self.returncode is not None
        return self.returncode

    def processes_result(self, answer: dict[str, Any] | None) -> list[ProcessInfo]:
        if answer is not None:
            return processes_of(answer)
        outcome = self.outcome if self.outcome and self.outcome.report else self.final_outcome()
        return [process for process in outcome.processes if process.fate == "running"]

    def detach_result(self) -> None:
        if not self.is_detached:
            raise GuardError("the tree ended before it could be detached")

    def request(self, op: str, **keys: object) -> Future[dict[str, Any] | None]:
        """The future gives the answer, or None if the tree ended first. A refusal is its error."""
        self.check_host()
        answer = _future()
        with self._lock:
            if self._has_ended:
                answer.set_result(None)
                return answer
            number = next(self._ids)
            self._pending[number] = answer
            if op == "detach":
                self._detach_ids.add(number)
            if self._is_open:
                line = json.dumps({"v": 1, "id": number, "op": op, **keys}) + "\n"
                # A write fails when the connection has ended, which the reader sees too.
                with contextlib.suppress(OSError):
                    self._channel.send(line.encode())
        return answer

    def request_stop(
        self,
        eof_wait: float | None = None,
        signal: int | str | None = None,
        grace: float | None = None,
        confirm_within: float | None = None,
    ) -> Future[dict[str, Any] | None]:
        eof_wait = self.options.get("eof_wait") if eof_wait is None else eof_wait
        waits = {"eof_wait": eof_wait, "grace": grace, "confirm_within": confirm_within}
        keys: dict[str, object] = {
            f"{name}_ms": milliseconds(name, seconds)
            for name, seconds in waits.items()
            if seconds is not None
        }
        if signal is not None:
            keys["signal"] = signal_text(signal)
        return self.request("stop", **keys)

    def request_kill(self) -> Future[dict[str, Any] | None]:
        return self.request_stop(eof_wait=0, signal="KILL")

    def awaits_eof(self, eof_wait: float | None) -> bool:
        """Whether a stop with this argument begins with the end of the command's input."""
        return bool(self.options.get("eof_wait") if eof_wait is None else eof_wait)

    def check_responsive(self) -> None:
        """Bounds a wait for an answer, if it is called every now and then.

        The guard keeps every deadline of a stop itself, so the host need only ask whether the guard
        still works. Adding up the deadlines here would go wrong when two stops overlap.
        """
        ping = self._ping
        if ping is None or ping[0].done():
            self._ping = self.request("status"), time.monotonic()
        elif time.monotonic() - ping[1] > PATIENCE:
            raise UnconfirmedError(lost_guard(self._exit_status))

    def _read(self, reap_guard: Callable[[], object]) -> None:
        outcome = None
        try:
            outcome = self._read_to_the_end()
        finally:
            self._close()
            if self.pid is not None and outcome is None and not self.is_detached:
                # The keeper was killed. The `nostray` process stops what it can before it exits.
                reap_guard()
                outcome = lost_guard(self._exit_status)
            self._end(outcome)
            reap_guard()

    def _read_to_the_end(self) -> Outcome | None:
        for message in self._messages():
            event = message.get("event")
            if event == "started":
                self.pid = message["pid"]
                self.started.set_result(None)
            elif event == "error":
                self._error = message
                break
            elif event == "exited":
                self._exit_status = returncode_of(message)
                if self.settled is not self.ended and self._exit_status is not None:
                    self.settled.set_result(None)
            elif "report" in message:
                # The `finished` event and the answers to `stop` and `wait` all carry the report.
                return outcome_of(message["report"])
            elif message.get("id") in self._pending:
                number = message["id"]
                if "error" in message:
                    self._pending.pop(number).set_exception(GuardError(message["error"]))
                elif number in self._detach_ids:
                    self.is_detached = True
                    break
                else:
                    self._pending.pop(number).set_result(message)
        return None

    def _messages(self) -> Iterator[dict[str, Any]]:
        unfinished = bytearray()
        with contextlib.suppress(OSError):
            self._channel.accept()
            while received := self._channel.receive():
                unfinished += received
                if b"\n" in received:
                    *lines, unfinished = unfinished.split(b"\n")
                    yield from map(json.loads, lines)

    def _close(self) -> None:
        with self._lock:
            if self._is_open:
                self._is_open = False
                self._channel.close()

    def _end(self, outcome: Outcome | None) -> None:
        self.outcome = outcome
        for future in (self.ended, self.settled, self.started):
            if not future.done():
                future.set_result(None)
        with self._lock:
            self._has_ended = True
        while self._pending:
            self._pending.popitem()[1].set_result(None)
