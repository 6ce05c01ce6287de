"""`pytest --nostray`: start the same command again, under `nostray run`."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from . import _sys

# Where no guard can be set up, `nostray run` still runs its command, and that must not loop.
RESTARTED = "NOSTRAY_PYTEST_RESTARTED"
_SCRIPT = re.compile(r"py\.?test(-[\d.]+)?(\.exe)?")


def restart_under_guard(config: pytest.Config) -> None:
    """Never returns, unless pytest has to go on unguarded."""
    if RESTARTED in os.environ:
        return
    if not _is_whole_program(config):
        # A restart would repeat whatever the host program did before it called pytest.main().
        print(
            "nostray: not checking for leaks: --nostray cannot restart a program that calls "
            "pytest.main(); start that program with `nostray run --`",
            file=sys.stderr,
        )
        return
    binary = _find_binary()
    command = [sys.executable, *_interpreter_arguments()]
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        _sys.become_guard(binary, command, {**os.environ, RESTARTED: "1"})
    except OSError as error:
        raise pytest.UsageError(f"--nostray: cannot run {binary}: {error.strerror}") from error


def _find_binary() -> str:
    # The scripts folder is not on PATH when a virtual environment is used without activation.
    binary = (
        os.environ.get("NOSTRAY_BIN", "").strip()
        or shutil.which("nostray", path=sysconfig.get_path("scripts"))
        or shutil.which("nostray")
    )
    if not binary:
        raise pytest.UsageError(
            f"--nostray: the nostray command is neither in {sysconfig.get_path('scripts')} "
            "nor on PATH; install it, or name it in NOSTRAY_BIN"
        )
    return binary


def _is_run_as_module() -> bool:
    return Path(sys.argv[0]).parts[-2:] == ("pytest", "__main__.py")


def _is_whole_program(config: pytest.Config) -> bool:
    is_pytest = _is_run_as_module() or _SCRIPT.fullmatch(Path(sys.argv[0]).name) is not None
    return is_pytest and [*config.invocation_params.args] == sys.argv[1:]


def _interpreter_arguments() -> list[str]:
    if sys.version_info >= (3, 10):
        return sys.orig_argv[1:]
    else:
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        program = ["-m", "pytest"] if _is_run_as_module() else sys.argv[:1]
        return [*flags, *program, *sys.argv[1:]]
