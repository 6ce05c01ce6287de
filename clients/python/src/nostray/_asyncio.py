"""`asyncio.subprocess` for a whole tree."""

from __future__ import annotations

import asyncio
import contextlib
import subprocess
from asyncio.subprocess import Process, SubprocessStreamProtocol
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from . import _control, _transport
from ._control import CHECK_INTERVAL, Control
from ._options import contain_command, take_options
from ._outcome import Outcome, ProcessInfo
from ._ready import DEFAULT_TIMEOUT, ReadyWait
from ._transport import Command, Word
from ._tree import await_ready, signal_command

if TYPE_CHECKING:
    from typing_extensions import Self

Result = TypeVar("Result")
_STREAM_LIMIT = 1 << 16  # asyncio's own default


class _GuardProtocol(SubprocessStreamProtocol):
    """Announces the guard's exit. `Process.wait` would also wait for its output to be read."""

    def __init__(self, limit: int, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(limit, loop)
        self.exited: asyncio.Future[None] = loop.create_future()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set_result(None)


class AsyncProcess(Process):
    """A command and every process that it starts. Leaving an `async with` block stops them all."""

    def __init__(
        self,
        transport: asyncio.SubprocessTransport,
        protocol: _GuardProtocol,
        control: Control,
        args: Command,
    ) -> None:
        super().__init__(transport, protocol, asyncio.get_running_loop())
        self._guard = transport
        self._guard_exited = protocol.exited
        self._control = control
        self._args = args

    @property
    def returncode(self) -> int | None:
        """The command's status, once the tree is gone or a held command has exited."""
        return self._control.returncode

    @property
    def outcome(self) -> Outcome | None:
        """How the tree ended, or None until it has."""
        return self._control.outcome

    async def wait(self) -> int:
        """Waits until the tree is gone, or for a held tree until the command has exited.

        If the task is cancelled, the tree is stopped first. `asyncio.shield` prevents that.
        """
        self._control.check_host()
        await self._stop_if_cancelled(self._settle())
        return self._control.wait_result(self._args)

    async def communicate(self, input: Any = None) -> tuple[bytes, bytes]:
        """As in asyncio. If the task is cancelled, the tree is stopped first."""
        self._control.check_host()
        # The base class ends by calling `wait`, whose error would discard the output.
        streams = _Streams(self)
        stdout, stderr = await self._stop_if_cancelled(streams.communicate(input))
        try:
            await self.wait()
        except subprocess.TimeoutExpired as error:
            error.stdout, error.stderr = stdout, stderr
            raise
        return stdout, stderr

    async def processes(self) -> list[ProcessInfo]:
        """The processes that are running now, each after its parent."""
        control = self._control
        return control.processes_result(await _answer_to(control, control.request("processes")))

    async def ready(
        self,
        port: int,
        *,
        path: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        forwarded: bool = False,
    ) -> None:
        """As `Popen.ready`, on a thread. Cancelling it ends only the wait."""
        wait = ReadyWait(port, path, timeout, forwarded)
        try:
            await asyncio.to_thread(await_ready, self._control, wait)
        finally:
            wait.cancelled.set()

    async def stop(
        self,
        *,
        eof_wait: float | None = None,
        signal: int | str | None = None,
        grace: float | None = None,
        confirm_within: float | None = None,
    ) -> Outcome:
        """As `Popen.stop`. If the task is cancelled, the stop is finished first."""
        control = self._control
        stopping = control.request_stop(eof_wait, signal, grace, confirm_within)
        if self.stdin and not stopping.done() and control.awaits_eof(eof_wait):
            self.stdin.close()
        await _finish(control, stopping, self._guard_exited)
        return control.final_outcome()

    async def detach(self) -> None:
        """Gives the tree up. It runs on, even after this program has ended."""
        await _finish(self._control, self._control.request("detach"), self._guard_exited)
        self._control.detach_result()

    def send_signal(self, signal: int | str) -> None:
        """Signals the command alone. Does nothing if the command has exited."""
        signal_command(self._control, signal)

    def terminate(self) -> None:
        """Sends SIGTERM to the command, whose exit ends the tree. On Windows this is `kill`."""
        if _transport.TERMINATE:
            self.send_signal(_transport.TERMINATE)
        else:
            self.kill()

    def kill(self) -> None:
        """Kills the whole tree, and does not wait for it."""
        self._control.request_kill()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if not self._control.is_inherited:
            await self._stop_and_close()

    async def _settle(self) -> None:
        await asyncio.wrap_future(self._control.settled)
        if self._control.ended.done():
            await _finish(self._control, self._control.ended, self._guard_exited)

    async def _stop_if_cancelled(self, work: Awaitable[Result]) -> Result:
        try:
            return await work
        except (asyncio.CancelledError, KeyboardInterrupt):
            if not self._control.is_detached:
                await self.stop()
            raise

    async def _stop_and_close(self) -> None:
        try:
            if not self._control.is_detached:
                await self.stop()
        finally:
            self._guard.close()
        if not self._guard_exited.done():
            # The close has killed the guard of a detached tree, which does that tree no harm.
            await asyncio.wait([self._guard_exited], timeout=_control.PATIENCE)


class _Streams(Process):
    """A process's pipes, with asyncio's `communicate` and no wait at its end."""

    def __init__(self, process: AsyncProcess) -> None:
        vars(self).update(vars(process))

    async def wait(self) -> int:
        return 0


async def create_subprocess_exec(program: Word, *args: Word, **keywords: Any) -> AsyncProcess:
    """Takes the arguments of `asyncio.create_subprocess_exec` and the guard's options."""
    return await _create([program, *args], False, keywords)


async def create_subprocess_shell(cmd: str | bytes, **keywords: Any) -> AsyncProcess:
    """Takes the arguments of `asyncio.create_subprocess_shell` and the guard's options."""
    if not isinstance(cmd, (str, bytes)):
        raise ValueError(f"cmd must be a string, not {type(cmd).__name__}")
    return await _create(cmd, True, keywords)


async def _create(args: Command, shell: bool, keywords: dict[str, Any]) -> AsyncProcess:
    if bool(keywords.pop("shell", shell)) != shell:
        raise ValueError(f"shell must be {shell}")
    loop = asyncio.get_running_loop()
    protocol = _GuardProtocol(keywords.pop("limit", _STREAM_LIMIT), loop)
    options = take_options(keywords)
    command = _transport.spell(args, shell, keywords.pop("executable", None))
    contain = contain_command(options, shell)
    keywords = {"stdin": None, "stdout": None, "stderr": None, **keywords}

    after_spawn = contextlib.ExitStack()
    control = Control(_transport.channel_for_child(keywords, after_spawn), command, options)
    transport = None
    try:
        with after_spawn:
            control.start_reading()
            guarded = control.guarded_command(contain)
            transport, _ = await loop.subprocess_exec(lambda: protocol, *guarded, **keywords)
        protocol.exited.add_done_callback(lambda _: control.abandon())
        await asyncio.wrap_future(control.started)
        if control.pid is None:
            await asyncio.wait([protocol.exited], timeout=_control.PATIENCE)
            raise control.start_error(transport.get_returncode())
    except BaseException:
        # The command may have started all the same, and nobody else has a handle to stop it.
        if transport is None:
            control.abandon()
        control.started.add_done_callback(lambda _: control.request_stop(eof_wait=0))
        try:
            await _finish(control, control.ended, protocol.exited if transport else None)
        finally:
            if transport:
                transport.close()
        if control.outcome:
            control.final_outcome()
        raise
    process = AsyncProcess(transport, protocol, control, args)
    process.pid = control.pid
    return process


async def _answer_to(control: Control, request: Future[Result]) -> Result:
    answer = asyncio.wrap_future(request)
    try:
        while not (await asyncio.wait([answer], timeout=CHECK_INTERVAL))[0]:
            control.check_responsive()
    finally:
        answer.cancel()
    return answer.result()


async def _finish(
    control: Control, request: Future[Any], guard_exited: asyncio.Future[None] | None
) -> None:
    """Waits for a request that ends the guard, and puts off any cancellation until then.

    `asyncio.shield` would not do: it needs a task, and `asyncio.run` cancels all tasks as it ends.
    """
    cancellation = None
    while True:
        try:
            await _answer_to(control, request)
            if guard_exited and not guard_exited.done() and not control.is_detached:
                await asyncio.wait([guard_exited], timeout=_control.PATIENCE)
            break
        except asyncio.CancelledError as error:
            cancellation = error
    control.join()
    if cancellation:
        if control.outcome:
            control.final_outcome()  # a survivor matters more than the cancellation
        raise cancellation
