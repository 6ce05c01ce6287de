"""Lets the interpreter exit although a `multiprocessing.Process` is still running.

Python joins such a process at exit, without a limit. The guard would then never get to report it.
A suite may also rely on that join to let a process finish its work, so the limit is a long one.
"""

from __future__ import annotations

import contextlib
import multiprocessing.process
import multiprocessing.util
import sys
import time

_SILENT_WAIT_SECONDS = 2
_LONGEST_WAIT_SECONDS = 30


def limit_wait_for_children() -> None:
    # Finalizers with a priority of 0 run last before that join, and the oldest of them last of all.
    # So pools, managers and the user's exit handlers have stopped their processes by then.
    multiprocessing.util.Finalize(None, _abandon_children, exitpriority=0)


def _abandon_children() -> None:
    began = time.monotonic()
    for child in _children_left_at(began + _SILENT_WAIT_SECONDS):
        with contextlib.suppress(OSError, ValueError):  # stderr may be closed by now
            print(
                f"nostray: Python is waiting for {child.name!r} (pid {child.pid}) to exit,"
                f" for up to {_LONGEST_WAIT_SECONDS}s",
                file=sys.stderr,
            )
    for child in _children_left_at(began + _LONGEST_WAIT_SECONDS):
        getattr(multiprocessing.process, "_children", set()).discard(child)


def _children_left_at(deadline: float) -> list[multiprocessing.process.BaseProcess]:
    # Python terminates a daemon instead of waiting for it.
    children = [child for child in multiprocessing.active_children() if not child.daemon]
    for child in children:
        child.join(max(0, deadline - time.monotonic()))
    return [child for child in children if child.is_alive()]
