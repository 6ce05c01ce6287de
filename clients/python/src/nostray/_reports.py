"""Puts the keeper's verdicts into pytest's reports."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING

import pytest

from ._scopes import Verdict

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

_SECTION = "nostray"


def fail(report: pytest.TestReport, text: str) -> None:
    """Mark `report` as failed. If it has failed already, add `text` to that failure."""
    if not report.failed:
        report.outcome = "failed"
        report.longrepr = text
        vars(report).pop("wasxfail", None)
    elif hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection(_SECTION, text)  # type: ignore[union-attr]
    else:
        report.longrepr = f"{report.longrepr}\n\n{text}"


def note(report: pytest.TestReport, text: str) -> None:
    """Show `text` in the summary. A Python warning would be an error under `-W error`."""
    report.sections.append((_SECTION, text))


class Summary:
    """Prints the notes. They travel in reports, so xdist brings them to its controller."""

    def __init__(self) -> None:
        self._notes: list[str] = []

    def add(self, verdicts: Iterable[Verdict]) -> None:
        self._notes.extend(verdict.report for verdict in verdicts)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.sections:
            self._notes.extend(text for title, text in report.sections if title == _SECTION)

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        if self._notes:
            terminalreporter.write_sep("=", "processes left running", yellow=True)
            for text in self._notes:
                terminalreporter.write_line(text)


class _Withheld(Exception):
    pass


class HeldReport:
    """Keeps one report from every reporter until it is released.

    pytest announces a pass before the test's fixtures are torn down, and only after that can a
    leak be seen. Replacing `pytest_runtest_protocol` would shut out the plugins that rerun or
    fork tests. So this wrapper aborts the announcement, and `_Catcher`, around it, hides that.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._report: pytest.TestReport | None = None
        self._was_withheld = False
        config.pluginmanager.register(self)
        config.pluginmanager.register(_Catcher())  # registered later, so further out

    def hold(self, report: pytest.TestReport | None) -> None:
        self._report = report

    @property
    def report(self) -> pytest.TestReport | None:
        return self._report

    def release(self, item: pytest.Item) -> None:
        report, self._report = self._report, None
        # A plugin that reruns tests has announced nothing yet, and will do it itself.
        if self._was_withheld:
            self._was_withheld = False
            item.ihook.pytest_runtest_logreport(report=report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(
        self, report: pytest.TestReport
    ) -> Generator[None, object, object]:
        if report is self._report:
            self._was_withheld = True
            raise _Withheld
        return (yield)


class _Catcher:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except _Withheld:
            return []
