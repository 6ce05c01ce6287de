"""The blocking interface to a tree, and `wrap`, for a command that another library starts."""

from __future__ import annotations

import contextlib
import subprocess
import time
from concurrent.futures import Future
from concurrent.futures import TimeoutError as FutureTimeout
from typing import TYPE_CHECKING, Any, TypeVar

from . import _control, _transport
from ._control import CHECK_INTERVAL, Control
from ._options import Options, contain_command, milliseconds, signal_text
from ._outcome import GuardError, Outcome, ProcessInfo
from ._ready import DEFAULT_TIMEOUT, ReadyWait

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Answer = TypeVar("Answer")


def is_done_within(future: Future[Any], seconds: float | None) -> bool:
    """Waits in short steps, because on Windows Ctrl-C does not interrupt a wait for a lock."""
    deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
    while not future.done() and (left := deadline - time.monotonic()) > 0:
        with contextlib.suppress(FutureTimeout):
            future.exception(min(left, CHECK_INTERVAL))
    return future.done()


def answer_to(control: Control, request: Future[Answer]) -> Answer:
    while not is_done_within(request, CHECK_INTERVAL):
        control.check_responsive()
    return request.result()


def signal_command(control: Control, signal: int | str) -> None:
    answer_to(control, control.request("signal", signal=signal_text(signal)))


def await_ready(control: Control, wait: ReadyWait) -> None:
    if control.is_detached:
        raise GuardError("the tree was detached")
    wait.run(lambda keys: answer_to(control, control.request("ready", **keys)))


class Tree:
    """A command and every process that it starts. Leaving a `with` block stops them all."""

    def __init__(self, control: Control) -> None:
        self._control = control

    @property
    def pid(self) -> int:
        """The command's own process id. After `wrap`, this waits for the command to start."""
        pid = self._control.pid or self._started().pid
        assert pid is not None
        return pid

    @property
    def outcome(self) -> Outcome | None:
        """How the tree ended, or None until it has."""
        return self._control.outcome

    def processes(self) -> list[ProcessInfo]:
        """The processes that are running now, each after its parent."""
        control = self._started()
        return control.processes_result(answer_to(control, control.request("processes")))

    def ready(
        self,
        port: int,
        *,
        path: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        forwarded: bool = False,
    ) -> None:
        """Waits until one of the tree's processes listens on a TCP port, and nobody else does.

        With `path`, an HTTP request for it must also get a status from 200 to 399. `forwarded`
        accepts any listener, such as Docker's. A `NotReadyError` does not stop the tree.
        """
        await_ready(self._started(), ReadyWait(port, path, timeout, forwarded))

    def send_signal(self, sig: int | str) -> None:
        """Signals the command alone. Does nothing if the command has exited."""
        signal_command(self._started(), sig)

    def stop(
        self,
        *,
        eof_wait: float | None = None,
        signal: int | str | None = None,
        grace: float | None = None,
        confirm_within: float | None = None,
    ) -> Outcome:
        """Stops the tree and returns once it is gone, or raises `UnconfirmedError`.

        The command has `eof_wait` seconds to exit by itself. Then the processes get `signal`, and
        those that are left after `grace` seconds are killed.
        """
        control = self._started()
        stopping = control.request_stop(eof_wait, signal, grace, confirm_within)
        try:
            if not stopping.done() and control.awaits_eof(eof_wait):
                self._close_input()
            answer_to(control, stopping)
        except KeyboardInterrupt:
            # The user will not sit out the grace, but the tree must be gone before the caller is.
            answer_to(control, control.request_kill())
            raise
        finally:
            control.join()
        return control.final_outcome()

    def close(self, *, hang_up_wait: float = 2, grace: float | None = None) -> Outcome:
        """Stops a terminal's tree: SIGHUP first, so that a shell can save its history."""
        milliseconds("hang_up_wait", hang_up_wait)
        control = self._started()
        # The stop is requested first, or the shell's exit could begin one with other deadlines.
        control.request_stop(eof_wait=hang_up_wait, grace=grace)
        if _transport.HANG_UP:
            control.request("signal", signal=signal_text(_transport.HANG_UP))
        return self.stop()

    def wait(self, timeout: float | None = None) -> int:
        """Waits until the tree is gone, or for a held tree until the command has exited.

        Returns the command's status. As in `subprocess`, this `timeout` only ends the wait.
        """
        return self._wait(timeout, self._control.command)

    def detach(self) -> None:
        """Gives the tree up. It runs on, even after this program has ended."""
        control = self._started()
        answer_to(control, control.request("detach"))
        control.join()
        control.detach_result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        control = self._control
        if not control.is_inherited and not control.is_detached and self._has_started():
            self.stop()

    def _wait(self, timeout: float | None, args: Any) -> int:
        control = self._started()
        try:
            is_settled = is_done_within(control.settled, timeout)
        except KeyboardInterrupt:
            self._stop_after_interrupt()
            raise
        if not is_settled:
            raise subprocess.TimeoutExpired(args, timeout or 0)
        control.join()
        return control.wait_result(args)

    def _stop_after_interrupt(self) -> None:
        if not self._control.is_detached:
            self.stop()

    def _close_input(self) -> None:
        """After `wrap`, the command's input belongs to whoever started the command."""

    def _has_started(self) -> bool:
        control = self._control
        control.check_host()
        if not is_done_within(control.started, _control.PATIENCE):
            control.abandon()
            if not is_done_within(control.started, _control.PATIENCE):
                raise GuardError("the guard connected, but does not answer")
        if control.pid is None:
            control.join()
        return control.pid is not None

    def _started(self) -> Control:
        if not self._has_started():
            raise self._control.start_error(None)
        return self._control


def wrap(args: _transport.Command, **options: Unpack[Options]) -> tuple[list[str], Tree]:
    """A command line that runs `args` under a guard, and the tree that it will have.

    The command line is for a library that starts processes by itself. It can be run once.
    """
    command = _transport.spell(args, shell=False, executable=None)
    contain = contain_command(options)
    control = Control(_transport.listen(), command, options)
    control.start_reading()
    return control.guarded_command(contain), Tree(control)
