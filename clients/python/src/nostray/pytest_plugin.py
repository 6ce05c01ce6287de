"""What pytest loads on every run. Without a guard it only declares an option and two markers."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Protocol

import pluggy
import pytest

__all__ = ["share"]


class _Process(Protocol):
    @property
    def pid(self) -> int | None: ...


def share(process: _Process | int | str) -> None:
    """Let a process of this test serve later tests. It must be gone when the run ends.

    `process` is an object with a `pid`, a pid, or a text in the command line of the process.
    Without a guard this does nothing.
    """
    what = process if isinstance(process, (int, str)) else getattr(process, "pid", None)
    if not (isinstance(what, str) or (isinstance(what, int) and what > 0)):
        raise TypeError(f"share takes a started process, a pid or a text, not {process!r}")
    from . import _checks

    if _checks.active:
        _checks.active.share(what)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("nostray").addoption(
        "--nostray",
        action="store_true",
        help="run under `nostray run`, and fail each test that leaves a process running",
    )


def _address() -> str:
    return os.environ.get("NOSTRAY_SOCKET", "").strip()


# The outermost wrapper runs before pytest redirects descriptors 0 to 2 or imports a conftest.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, None]:
    if early_config.known_args_namespace.nostray:
        from . import _connection, _launch

        if not (_address() and _connection.is_member_at(_address())):
            _launch.restart_under_guard(early_config)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "nostray_allow(*texts): stop what this test leaves running without failing it; "
        "with texts, only processes whose command line contains one",
    )
    config.addinivalue_line(
        "markers",
        "nostray_shared: what this test starts may serve later tests, "
        "and is checked when the run ends",
    )
    address = _address()
    if address:
        if pluggy.__version__.startswith(("0.", "1.0.", "1.1.")):
            raise pytest.UsageError(f"nostray needs pluggy 1.2 or later, not {pluggy.__version__}")
        from . import _checks, _launch, _stacks

        os.environ.pop(_launch.RESTARTED, None)
        _checks.install(config, address)
        _stacks.offer()
