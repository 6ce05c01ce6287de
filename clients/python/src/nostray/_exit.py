"""Lets the interpreter exit although a `multiprocessing.Process` is still running.

Python joins such a process at exit, without a limit. The guard would then never get to report it.
"""

from __future__ import annotations

import multiprocessing.process
import multiprocessing.util
import time

_LONGEST_WAIT_SECONDS = 2


def limit_wait_for_children() -> None:
    # Finalizers with a priority of 0 run last before that join, and the oldest of them last of all.
    # So pools, managers and the user's exit handlers have stopped their processes by then.
    multiprocessing.util.Finalize(None, _abandon_children, exitpriority=0)


def _abandon_children() -> None:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    for child in multiprocessing.active_children():
        if not child.daemon:  # Python terminates the others
            child.join(max(0, deadline - time.monotonic()))
            getattr(multiprocessing.process, "_children", set()).discard(child)
