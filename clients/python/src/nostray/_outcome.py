"""What the library returns and raises."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass, field, fields
from typing import Any, Literal


@dataclass(frozen=True)
class ProcessInfo:
    """One process of a tree. The attributes are named as in the JSON report."""

    pid: int
    ppid: int
    name: str
    argv: list[str]
    cwd: str | None
    age_ms: int
    ports: list[int]
    fate: Literal["terminated", "killed", "running"]


@dataclass(frozen=True)
class Outcome:
    """How a tree ended."""

    verdict: Literal["confirmed", "observed", "unconfirmed", "unguarded"]
    ended_by: str
    """What began the stop: `exit`, `stop`, `timeout`, `owner`, `keeper_lost`, or the limit
    `idle`, `memory` or `processes`."""
    returncode: int | None
    """The command's status as `subprocess` gives it, or None if that is not known."""
    processes: list[ProcessInfo]
    """The processes that the stop found alive, each after its parent."""
    report: dict[str, Any] = field(repr=False)
    """The whole JSON report. It is empty if the guard was lost."""


class GuardError(subprocess.SubprocessError):
    """The guard is missing, did not start, or refused a request."""


class NotReadyError(subprocess.SubprocessError):
    """`ready` has failed. The `reason` is `taken` by a stranger, `ended`, or `timeout`."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message, reason)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


class UnconfirmedError(GuardError):
    """Some of the command's processes may still be running."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        if self.outcome.ended_by == "keeper_lost":
            cause = "the guard was killed, or does not answer"
        else:
            left = (each for each in self.outcome.processes if each.fate == "running")
            cause = ", ".join(f"pid {each.pid} ({each.name!r}) is still running" for each in left)
        return f"cannot confirm that the command's processes are gone: {cause or 'a query failed'}"


def returncode_of(status: dict[str, Any]) -> int | None:
    code: int | None = -status["signal"] if status["signal"] else status["code"]
    return code


def processes_of(message: dict[str, Any]) -> list[ProcessInfo]:
    names = [each.name for each in fields(ProcessInfo)]
    return [ProcessInfo(*(process[name] for name in names)) for process in message["processes"]]


def outcome_of(report: dict[str, Any]) -> Outcome:
    returncode = returncode_of(report["status"])
    return Outcome(report["tree"], report["ended_by"], returncode, processes_of(report), report)


def lost_guard(returncode: int | None) -> Outcome:
    return Outcome("unconfirmed", "keeper_lost", returncode, [], {})


class LimitExceeded(subprocess.TimeoutExpired):
    """The tree was stopped at a limit, which `ended_by` names: `idle`, `memory` or `processes`."""

    def __init__(self, cmd: Any, timeout: float, ended_by: str = "") -> None:
        super().__init__(cmd, timeout)
        self.ended_by = ended_by

    def __str__(self) -> str:
        return f"Command {self.cmd!r} was stopped at its {self.ended_by} limit"
