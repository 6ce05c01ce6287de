"""Stops pytest-timeout's timer while the keeper waits for a test's processes to exit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import pytest

T = TypeVar("T")


class Timeouts:
    def __init__(self) -> None:
        self._running: tuple[pytest.Item, object] | None = None

    # Both hooks only watch: a result of None leaves the work to pytest-timeout.
    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: object) -> None:
        self._running = (item, settings)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self._running = None

    def untimed(self, wait: Callable[[], T]) -> T:
        """Call `wait` with the timer stopped. What follows gets a fresh one."""
        if self._running is None:
            return wait()
        item, settings = self._running
        item.config.hook.pytest_timeout_cancel_timer(item=item)
        try:
            return wait()
        finally:
            item.config.hook.pytest_timeout_set_timer(item=item, settings=settings)
