"""`subprocess.Popen` for a whole tree."""

from __future__ import annotations

import contextlib
import inspect
import subprocess
import time
from typing import Any, AnyStr, Literal, overload

from . import _transport
from ._control import CHECK_INTERVAL, Control
from ._options import contain_command, take_options
from ._transport import Command
from ._tree import Tree, is_done_within

# The parameters of `subprocess.Popen` that follow `args`, for callers who do not name them.
_PARAMETERS = list(inspect.signature(subprocess.Popen).parameters)[1:]


class _GuardProcess(subprocess.Popen):  # type: ignore[type-arg]
    """The `nostray` process, which has the command's pipes. The reader thread reaps it."""

    def reap(self) -> int:
        return super().wait()

    def wait(self, timeout: float | None = None) -> int:
        # `communicate` calls this. It must not wait for the guard, which outlives a held command.
        return 0

    def __del__(self) -> None:
        # Only a fork of the host drops a running guard, and that guard is not the fork's child.
        pass


class Popen(Tree, subprocess.Popen[AnyStr]):  # type: ignore[override]
    """Takes the arguments of `subprocess.Popen` and the guard's options.

    It is a subclass so that it is accepted wherever a `Popen` is. The base class is never
    initialised, because it would wait for and signal `pid`, which is not this program's child.
    """

    @overload
    def __init__(
        self: Popen[str], args: Command, *more: Any, text: Literal[True], **keywords: Any
    ) -> None: ...
    @overload
    def __init__(
        self: Popen[str], args: Command, *more: Any, encoding: str, **keywords: Any
    ) -> None: ...
    @overload
    def __init__(self: Popen[Any], args: Command, *more: Any, **keywords: Any) -> None: ...

    def __init__(self, args: Command, *more: Any, **keywords: Any) -> None:
        keywords = dict(**dict(zip(_PARAMETERS, more)), **keywords)
        options = take_options(keywords)
        shell, executable = keywords.pop("shell", False), keywords.pop("executable", None)
        command = _transport.spell(args, shell, executable)
        contain = contain_command(options, shell)
        with contextlib.ExitStack() as after_spawn:
            control = Control(_transport.channel_for_child(keywords, after_spawn), command, options)
            try:
                guard = _GuardProcess(control.guarded_command(contain), **keywords)
                control.start_reading(guard.reap)
            except BaseException:
                control.abandon()
                raise
        Tree.__init__(self, control)
        self._guard = guard
        self._output: tuple[Any, Any] | None = None
        self.args = args
        self.stdin, self.stdout, self.stderr = guard.stdin, guard.stdout, guard.stderr
        for name in ("text_mode", "encoding", "errors"):
            setattr(self, name, getattr(guard, name))
        try:
            while not is_done_within(control.started, CHECK_INTERVAL):
                if guard.poll() is not None:
                    control.abandon()
            if control.pid is None:
                control.join()
                raise control.start_error(guard.returncode)
        except BaseException:
            self.__exit__()
            raise

    @property
    def returncode(self) -> int | None:  # type: ignore[override]
        """The command's status, once the tree is gone or a held command has exited."""
        return self._control.returncode

    def poll(self) -> int | None:
        self._control.check_host()
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        return self._wait(timeout, self.args)

    def communicate(
        self, input: AnyStr | None = None, timeout: float | None = None
    ) -> tuple[AnyStr, AnyStr]:
        """As in `subprocess`, this `timeout` leaves the command running."""
        self._control.check_host()
        begun = time.monotonic()
        stdout, stderr = self._exchange(input, timeout)
        try:
            self.wait(None if timeout is None else timeout - (time.monotonic() - begun))
        except subprocess.TimeoutExpired as error:
            error.stdout, error.stderr = stdout, stderr
            if self.outcome is None and timeout is not None:
                error.timeout = timeout
            raise
        return stdout, stderr

    def terminate(self) -> None:
        """Sends SIGTERM to the command, whose exit ends the tree. On Windows this is `kill`."""
        if _transport.TERMINATE:
            self.send_signal(_transport.TERMINATE)
        else:
            self.kill()

    def kill(self) -> None:
        """Kills the whole tree, and does not wait for it."""
        self._control.request_kill()

    def __exit__(self, *exception: object) -> None:
        try:
            Tree.__exit__(self)
        finally:
            # A fork must not flush its copy of what the host has yet to write.
            if not self._control.is_inherited:
                self._close_input()
                for output in filter(None, (self.stdout, self.stderr)):
                    output.close()

    def _exchange(self, input: AnyStr | None, timeout: float | None) -> tuple[Any, Any]:
        """Writes the input, and reads the output to its end."""
        try:
            # The pipes can be read only once, but a caller may time out after that and try again.
            self._output = self._output or self._guard.communicate(input, timeout)
            return self._output
        except subprocess.TimeoutExpired as error:
            error.cmd = self.args
            raise
        except KeyboardInterrupt:
            self._stop_after_interrupt()
            raise

    def _close_input(self) -> None:
        if self.stdin:
            # The close fails if the command has gone without reading what was still buffered.
            with contextlib.suppress(OSError):
                self.stdin.close()
