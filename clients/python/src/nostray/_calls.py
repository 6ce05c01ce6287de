"""Notes each call that starts a process, with the line of the user's code that made it.

An audit hook would see these calls too, but it is told neither the child's pid nor its exit, and
it slows down every `open` and `id`. So the few functions that start processes are wrapped.
"""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from typing import Any

from . import _frames, _pids

_VARIABLE = "NOSTRAY_ORIGIN"
# The keeper takes no more for one scope. One more than that tells it that the list is not whole.
_MOST_CALLS = 4097
_LONGEST_START_SECONDS = 1


@dataclass(eq=False)
class Call:
    place: tuple[str, int] | None
    before: int | None
    pid: int | None = None
    after: int | None = None
    # The orphans that there were when the child had exited.
    orphans: list[int] = field(default_factory=list)
    # Only for a background call, which may still be under way when a test ends.
    returned: threading.Event | None = None

    def note_exit(self) -> None:
        child, self.pid, self.after = self.pid, None, _pids.newest()
        if self.before is not None and self.after is not None:
            self.orphans = _pids.orphans_between(child or self.before, self.after)

    def note_return(self) -> None:
        if self.returned:
            self.returned.set()

    def to_json(self) -> dict[str, object]:
        # An orphan that has exited since may have forked at any time, so `after` is no bound.
        is_bounded = all(map(_pids.is_orphan, self.orphans))
        keys = {
            **dict(zip(("file", "line"), self.place or ())),
            "pid": self.pid,
            "before": self.before,
            "after": self.after if is_bounded else None,
            "background": True if self.returned else None,
        }
        return {key: value for key, value in keys.items() if value is not None}


class _ThreadState(threading.local):
    # The call that this thread is in. A wrapped function that is called meanwhile is a part of it.
    call: Call | None = None
    fork: Call | None = None


class _Builtin:
    """Makes a function behave as a built-in one of `os`: it pickles by name, and never binds."""

    def __init__(self, function: Callable[..., object]) -> None:
        functools.update_wrapper(self, function)
        self.__module__ = "os"
        self._function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> object:
        __tracebackhide__ = True
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._function.__name__


class Recorder:
    def __init__(self) -> None:
        # The list of the scope that gains new processes now, if there is one.
        self.calls: list[Call] | None = None
        # The threads that earlier tests have left running.
        self.background: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
        # Their calls belong to no scope: one may begin between two tests and fork in the second.
        self._background_calls: deque[Call] = deque(maxlen=_MOST_CALLS)
        self._thread = _ThreadState()
        self._running: weakref.WeakValueDictionary[int, Call] = weakref.WeakValueDictionary()
        self._wrapped: list[tuple[object, str, object, object]] = []

    def install(self) -> None:
        self._wrap(subprocess.Popen, "_execute_child", self._start_object)
        self._wrap(subprocess.Popen, "_handle_exitstatus", self._note_exit)
        self._wrap(BaseProcess, "start", self._start_object)
        self._wrap(os, "system", self._run)
        self._wrap(os, "posix_spawn", self._start_pid)
        self._wrap(os, "posix_spawnp", self._start_pid)
        # A wrapper around os.fork would change the module that its warnings are attributed to.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._before_fork,
                after_in_parent=self._after_fork,
                after_in_child=self._in_child,
            )

    def uninstall(self) -> None:
        self.calls = None
        for owner, name, original, wrapper in self._wrapped:
            if getattr(owner, name) is wrapper:
                setattr(owner, name, original)

    def _wrap(self, owner: object, name: str, around: Callable[..., object]) -> None:
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> object:
            __tracebackhide__ = True
            return around(functools.partial(original, *arguments, **keywords), *arguments[:1])

        setattr(owner, name, _Builtin(wrapper) if owner is os else wrapper)
        self._wrapped.append((owner, name, original, getattr(owner, name)))

    def take_background_calls(self) -> list[Call]:
        """Waits a little for any that is under way, so that its child is known."""
        calls = [self._background_calls.popleft() for _ in range(len(self._background_calls))]
        for call in calls:
            if call.returned:
                call.returned.wait(_LONGEST_START_SECONDS)
        return calls

    def _new_call(self) -> Call | None:
        calls = self.calls
        is_background = bool(self.background) and threading.current_thread() in self.background
        if self._thread.call or (calls is None and not is_background):
            return None
        call = Call(_frames.users_line(), _pids.newest())
        if is_background:
            call.returned = threading.Event()
            self._background_calls.append(call)
        elif calls is not None and len(calls) < _MOST_CALLS:
            calls.append(call)
        return call

    @contextlib.contextmanager
    def _recording(self) -> Iterator[Call | None]:
        call = self._new_call()
        if call is None:
            yield None
            return
        # Without the order of pids, only the environment leads from an orphan to its line. All
        # threads share the environment, so it is used only while there is no other.
        is_named = call.before is None and call.place and threading.active_count() == 1
        outer = os.environ.get(_VARIABLE)
        if is_named and call.place:
            os.environ[_VARIABLE] = "{}:{}".format(*call.place)
        self._thread.call = call
        try:
            yield call
        finally:
            self._thread.call = None
            if call.pid is None:
                call.note_exit()
            call.note_return()
            if is_named:
                os.environ.pop(_VARIABLE, None)
                os.environ.update({_VARIABLE: outer} if outer else {})

    def _start_object(self, start: Callable[[], object], process: Any) -> object:
        __tracebackhide__ = True
        with self._recording() as call:
            result = start()
            if call:
                self._note_pid(call, getattr(process, "pid", None))
            return result

    def _start_pid(self, start: Callable[[], object], *_: object) -> object:
        __tracebackhide__ = True
        with self._recording() as call:
            pid = start()
            if call:
                self._note_pid(call, pid)
            return pid

    def _run(self, run: Callable[[], object], *_: object) -> object:
        __tracebackhide__ = True
        with self._recording() as call:
            if call:
                call.note_return()  # it has no pid to wait for
            return run()

    def _note_pid(self, call: Call, pid: object) -> None:
        # A test may have replaced what starts the process with a mock.
        if type(pid) is int and 0 < pid < 2**32:
            call.pid = pid
            self._running[pid] = call

    def _note_exit(self, handle_status: Callable[[], object], process: Any) -> object:
        result = handle_status()
        # Popen's finalizer may get here while the interpreter is being torn down.
        if not sys.is_finalizing() and (call := self._running.pop(process.pid, None)):
            call.note_exit()
        return result

    def _before_fork(self) -> None:
        self._thread.fork = self._new_call()

    def _after_fork(self) -> None:
        call, self._thread.fork = self._thread.fork, None
        if call and call.before is not None:
            self._note_pid(call, _pids.newest_child(call.before))
        if call:
            call.note_return()

    def _in_child(self) -> None:
        call, self._thread.fork = self._thread.fork, None
        self.calls = self._thread.call = None
        self._background_calls.clear()
        if call and call.place and call.before is None:
            os.environ[_VARIABLE] = "{}:{}".format(*call.place)
