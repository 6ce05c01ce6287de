"""Which processes a fixture's value holds a handle on.

A wider fixture often starts nothing itself: it is a pool, a group or a factory that tests fill on
demand, and its teardown stops what they put in. A fixture that holds a process's handle is
taken to own that process. A wrong guess only delays the check until the fixture ends.
"""

from __future__ import annotations

import gc
import inspect
import types
from collections import deque
from collections.abc import Collection

_MOST_OBJECTS = 50_000
# The search skips these, because everything in the interpreter can be reached through them.
_HUBS = (type, types.ModuleType, types.FrameType, types.CodeType)
_HUB_PACKAGES = ("_pytest", "pluggy", "logging")


def held_by(value: object, pids: Collection[int]) -> set[int]:
    """Those of `pids` that are the `pid` attribute of something that `value` refers to.

    It follows the collector's references, nearest first, so none of the fixture's code runs.
    """
    held: set[int] = set()
    seen = {id(value): value}  # keeps each object alive, so that its id stays its own
    queue = deque([value])
    while queue and len(held) < len(pids):
        holder = queue.popleft()
        if _is_hub(holder):
            continue
        for referent in gc.get_referents(holder)[:_MOST_OBJECTS]:
            if type(referent) is int:
                if referent in pids and _pid_of(holder) is referent:
                    held.add(referent)
            elif len(seen) < _MOST_OBJECTS and id(referent) not in seen:
                seen[id(referent)] = referent
                queue.append(referent)
    return held


def _is_hub(candidate: object) -> bool:
    if type(candidate) is dict:
        return "__spec__" in candidate  # a module's globals
    kind = type(candidate)
    return issubclass(kind, _HUBS) or str(kind.__module__).partition(".")[0] in _HUB_PACKAGES


def _pid_of(holder: object) -> object:
    # Depending on the version of Python, attributes lie in the instance or in its dictionary.
    if type(holder) is dict:
        return holder.get("pid")
    return inspect.getattr_static(holder, "pid", None)
