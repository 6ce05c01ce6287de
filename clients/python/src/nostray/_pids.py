"""What Linux's /proc tells about the order of births. Elsewhere, every answer is "unknown"."""

from __future__ import annotations

import functools
import sys

# Imported by name, so that a test which patches the os module does not affect them.
from os import O_RDONLY, close, getpid, read
from os import open as open_descriptor

_MOST_PIDS = 256


def _words(file: str) -> list[bytes]:
    if sys.platform != "linux":
        return []
    try:
        descriptor = open_descriptor(f"/proc/{file}", O_RDONLY)
        try:
            text = b"".join(iter(lambda: read(descriptor, 8192), b""))
        finally:
            close(descriptor)
    except OSError:
        return []
    # In `stat`, the words of interest follow the name, which is in parentheses.
    return text.rpartition(b")")[2].split()


def _last_number(file: str) -> int | None:
    words = _words(file)
    return int(words[-1]) if words and words[-1].isdigit() else None


def newest() -> int | None:
    return _last_number("loadavg")


def newest_child(before: int) -> int | None:
    """The child that this thread has just forked. `before` was the newest pid until then."""
    pid = _last_number("thread-self/children")
    return pid if pid and pid > before else None


def _parent_if_alive(pid: int) -> int:
    words = _words(f"{pid}/stat")
    return int(words[1]) if len(words) > 1 and words[0] != b"Z" else 0


@functools.cache
def _ancestors_of(pid: int) -> frozenset[int]:
    parent = _parent_if_alive(pid)
    return _ancestors_of(parent) | {parent} if parent else frozenset()


def is_orphan(pid: int) -> bool:
    """Whether it is alive, and the child of one of our ancestors, as the guard's orphans are."""
    return _parent_if_alive(pid) in _ancestors_of(getpid())


def orphans_between(before: int, after: int) -> list[int]:
    return list(filter(is_orphan, range(max(before, after - _MOST_PIDS) + 1, after + 1)))
