"""The guard's options, and the command line that they become."""

from __future__ import annotations

import functools
import math
import os
import re
import shutil
from collections.abc import Mapping
from typing import Any, Literal, TypedDict, cast

from ._outcome import GuardError

_AMOUNTS = {
    "max_memory": (r"(\d+\.?\d*|\.\d+) *([kmgt]i?)?b?", "bytes, or a size such as '512M'"),
    "max_processes": (r"\d+", "a whole number, 0 or more"),
}


class Options(TypedDict, total=False):
    """What every way to start a command accepts. Durations are in seconds."""

    binary: str | os.PathLike[str] | None
    timeout: float | None
    idle_timeout: float | None
    max_memory: int | str | None
    max_processes: int | None
    settle: float | None
    eof_wait: float | None
    grace: float | None
    confirm_within: float | None
    stop_signal: int | str | None
    stop_order: Literal["parents-first", "together"] | None
    until_empty: bool
    hold: bool


def take_options(keywords: dict[str, Any]) -> Options:
    """Removes the guard's options from `keywords`, which leaves those of `subprocess`."""
    names = keywords.keys() & Options.__annotations__.keys()
    return cast(Options, {name: keywords.pop(name) for name in names})


def milliseconds(name: str, seconds: float) -> int:
    if not 0 <= seconds < math.inf:
        raise ValueError(f"{name} must be a finite number of seconds, 0 or more, not {seconds!r}")
    return math.ceil(seconds * 1000)


def signal_text(signal: int | str) -> str:
    return signal if isinstance(signal, str) else str(int(signal))


def contain_command(options: Mapping[str, Any], shell: bool = False) -> list[str]:
    """`nostray contain` with its options, apart from the address to connect to."""
    given = {name: value for name, value in options.items() if value is not None}
    # The connection alone would not do as the owner, since a fork of this process inherits it.
    command = [_find_binary(given.pop("binary", None)), "contain", f"--owner={os.getpid()}"]
    if shell and os.name == "nt":
        # The guard would write each quote as \", which cmd.exe does not understand.
        command.append("--raw-args")
    for name, value in given.items():
        flag = "--" + name.replace("_", "-")
        if name in ("hold", "until_empty"):
            command += [flag] if value else []
        elif name == "timeout":
            # To `subprocess` a timeout of 0 or less has expired, while to the guard 0 means none.
            command.append(f"{flag}={milliseconds(name, max(value, 0.001))}ms")
        elif name in ("idle_timeout", "settle", "eof_wait", "grace", "confirm_within"):
            command.append(f"{flag}={milliseconds(name, value)}ms")
        elif name in _AMOUNTS:
            pattern, wanted = _AMOUNTS[name]
            if not re.fullmatch(pattern, str(value), re.ASCII | re.IGNORECASE):
                raise ValueError(f"{name} must be {wanted}, not {value!r}")
            command.append(f"{flag}={value}")
        elif name == "stop_signal":
            command.append(f"--signal={signal_text(value)}")
        elif name == "stop_order":
            command.append(f"{flag}={value}")
        else:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
    return command


def _find_binary(chosen: str | os.PathLike[str] | None) -> str:
    named = os.fspath(chosen) if chosen else os.environ.get("NOSTRAY_BIN", "").strip()
    found = shutil.which(named or _packaged_binary() or "nostray")
    if found:
        # The path must stay valid when the command is given another `cwd` or `PATH`.
        return os.path.abspath(found)
    if named:
        source = "the `binary` option" if chosen else "NOSTRAY_BIN"
        raise GuardError(f"{source} names {named!r}, which is not a program that can be run")
    raise GuardError(
        "the nostray command is neither in this package nor on PATH; "
        "install it, or name it in NOSTRAY_BIN"
    )


@functools.cache
def _packaged_binary() -> str | None:
    """Where the installer put the wheel's binary, which need not be on PATH."""
    from importlib import metadata

    try:
        files = metadata.files("nostray") or []
    except metadata.PackageNotFoundError:
        return None
    binaries = (str(file.locate()) for file in files if file.name in ("nostray", "nostray.exe"))
    return next(filter(os.path.isfile, binaries), None)
