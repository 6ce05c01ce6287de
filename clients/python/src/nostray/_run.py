"""`subprocess.run` for a whole tree."""

from __future__ import annotations

import subprocess
from typing import Any, AnyStr, Literal, overload

from ._control import CHECK_INTERVAL
from ._outcome import Outcome
from ._popen import Popen
from ._transport import TIMEOUT_OUTPUT_IS_BYTES, Command


class CompletedProcess(subprocess.CompletedProcess[AnyStr]):
    """What `subprocess.run` returns, and how the tree ended."""

    outcome: Outcome


@overload
def run(
    args: Command, *more: Any, text: Literal[True], **keywords: Any
) -> CompletedProcess[str]: ...
@overload
def run(args: Command, *more: Any, encoding: str, **keywords: Any) -> CompletedProcess[str]: ...
@overload
def run(args: Command, *more: Any, **keywords: Any) -> CompletedProcess[Any]: ...


def run(
    args: Command,
    *more: Any,
    input: Any = None,
    capture_output: bool = False,
    timeout: float | None = None,
    check: bool = False,
    **keywords: Any,
) -> CompletedProcess[Any]:
    """Takes the arguments of `subprocess.run` and the guard's options.

    Whether it returns or raises, the tree is gone, unless the error is `UnconfirmedError`.
    """
    if keywords.get("hold"):
        raise ValueError("run() ends the tree when the command exits; use Popen to hold it")
    if input is not None:
        _add_pipes(keywords, "input", "stdin")
    if capture_output:
        _add_pipes(keywords, "capture_output", "stdout", "stderr")

    with Popen(args, *more, **keywords) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except subprocess.TimeoutExpired as error:
            stdout, stderr, is_whole = _read_while_stopping(process, error)
            # A command that exited in time did not time out, however long its leftovers took.
            if process.stop().ended_by != "exit" or not is_whole:
                error.stdout, error.stderr = (_as_bytes(process, it) for it in (stdout, stderr))
                raise
        outcome, returncode = process.stop(), process.wait()

    done = CompletedProcess(args, returncode, stdout, stderr)
    done.outcome = outcome
    if check:
        done.check_returncode()
    return done


def _add_pipes(keywords: dict[str, Any], reason: str, *streams: str) -> None:
    for stream in streams:
        if keywords.get(stream) is not None:
            raise ValueError(f"{stream} and {reason} cannot both be given")
        keywords[stream] = subprocess.PIPE


def _read_while_stopping(
    process: Popen[Any], timeout: subprocess.TimeoutExpired
) -> tuple[Any, Any, bool]:
    """Begins the stop. Returns the output, and whether its end was reached.

    Without a reader, a command that writes as it shuts down would block until it is killed.
    """
    control = process._control
    # The timeout may have cut the input short, so its end is not waited for.
    control.request_stop(eof_wait=0)
    while True:
        had_ended = control.ended.done()
        try:
            return (*process._exchange(None, CHECK_INTERVAL), True)
        except UnicodeDecodeError:
            # The stop cut a character in two. The timeout is the error that the caller expects.
            return timeout.stdout, timeout.stderr, False
        except subprocess.TimeoutExpired as error:
            # A pipe that is still open after the end was handed to a process outside the tree.
            if had_ended:
                return error.stdout, error.stderr, False
            control.check_responsive()


def _as_bytes(process: Popen[Any], output: Any) -> Any:
    """On Unix, `subprocess.TimeoutExpired` holds bytes even in text mode."""
    stream: Any = process.stdout or process.stderr
    if isinstance(output, str) and TIMEOUT_OUTPUT_IS_BYTES:
        return output.encode(stream.encoding, stream.errors)
    return output
