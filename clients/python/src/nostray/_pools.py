"""Shuts down a leaked `multiprocessing.Pool` once the keeper has stopped its workers.

Left alone, the pool replaces them, perhaps during the next test. It also hangs the interpreter at
exit: an idle worker holds the task queue's lock, and `Pool.terminate` waits for that lock.
There is no public way around either, so this uses attributes that Python has had since 3.8.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Collection
from typing import Any

OpenPools = list[tuple[Any, list[int]]]


def list_open() -> OpenPools:
    """List each open pool with its workers. Call this before they are stopped and replaced."""
    if "multiprocessing.pool" not in sys.modules:
        return []
    found = []
    finalizers = getattr(sys.modules.get("multiprocessing.util"), "_finalizer_registry", {})
    for finalizer in list(finalizers.values()):
        # Most finalizers are not a pool's, and a ThreadPool's workers have no pid.
        with contextlib.suppress(AttributeError, TypeError):
            pool = finalizer._weakref()
            if pool._terminate is finalizer:
                found.append((pool, [worker.pid for worker in list(pool._pool)]))
    return found


def shut_down(pools: OpenPools, stopped: Collection[int]) -> None:
    for pool, workers in pools:
        if any(pid in stopped for pid in workers):
            pool._terminate.cancel()
            pool._state = pool._worker_handler._state = "TERMINATE"
            pool._change_notifier.put(None)
            pool._worker_handler.join()
            for replacement in pool._pool:
                replacement.kill()
                replacement.join()
