"""Runs a command and lists its processes from /proc, without any of nostray's code."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
# A leak has outlived the settle of 0.5 s, so several listings show it.
PAUSE_SECONDS = 0.1
SETTLE_SECONDS = 0.5
LIMIT_SECONDS = 600


@dataclass
class Observation:
    status: int | None = None
    seconds: float = 0
    programs: set[tuple[int, str]] = field(default_factory=set)
    # The command lines of the processes that outlived the command and the settle.
    survivors: list[list[str]] = field(default_factory=list)

    def has_seen(self, pid: int, argv: Sequence[str]) -> bool:
        # A report masks what looks like a secret, so the arguments are not compared.
        return bool(argv) and (pid, argv[0]) in self.programs


def children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def descendants() -> dict[int, list[str]]:
    """The command line of each live descendant of this process."""
    found = {}
    pending = children(os.getpid())
    while pending:
        pid = pending.pop()
        pending += children(pid)
        with contextlib.suppress(OSError):
            if line := Path(f"/proc/{pid}/cmdline").read_text(errors="replace"):
                found[pid] = line.rstrip("\0").split("\0")
    return found


def observe(command: Sequence[str], directory: Path, output: Path) -> Observation:
    # Orphans come to this process, so it sees them and can clean up after a plain run.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError("cannot become a subreaper")
    seen, began = Observation(), time.monotonic()
    with output.open("w") as log:
        root = subprocess.Popen(
            command, cwd=directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        while root.poll() is None and time.monotonic() < began + LIMIT_SECONDS:
            seen.programs.update((pid, argv[0]) for pid, argv in descendants().items())
            for orphan in set(children(os.getpid())) - {root.pid}:
                os.waitpid(orphan, os.WNOHANG)
            time.sleep(PAUSE_SECONDS)
        seen.status, seen.seconds = root.returncode, time.monotonic() - began
        if descendants():
            time.sleep(SETTLE_SECONDS)
        seen.survivors = list(descendants().values())
    finally:
        # Only this process can reap its children, so their pids cannot have been recycled.
        while left := children(os.getpid()):
            for pid in left:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
    return seen
