"""A scope around each test, and around each fixture that is wider than a test."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest

from . import _exit, _reports
from ._connection import KeeperError
from ._scopes import Scope, Scopes, Verdict
from ._timeouts import Timeouts

if TYPE_CHECKING:
    from _pytest.fixtures import FixtureDef, SubRequest
    from _pytest.nodes import Node

# pytest wraps setUpClass, setup_module and their kin in fixtures with names like this.
_GENERATED_FIXTURE = re.compile(r"_(?:unittest|xunit)_(\w+?)_fixture_")
# When a test runs pytest, the outer test is responsible for what the inner pytest leaves. This
# variable holds the outer guard's address, so the inner plugin does nothing unless it has its own
# guard.
_RUNNING_UNDER = "NOSTRAY_PYTEST_RUNNING_UNDER"


# The scopes of the pytest that is running, unless its plugin is inert.
active: Scopes | None = None


def install(config: pytest.Config, address: str) -> None:
    global active
    if os.environ.get(_RUNNING_UNDER) == address:
        return
    try:
        scopes = Scopes(address)
        config.add_cleanup(scopes.close)
        scopes.end(scopes.begin("pytest", "fixture"), {})
    except KeeperError as error:
        print(f"nostray: not checking each test: {error}", file=sys.stderr)
        return
    active = scopes
    _exit.limit_wait_for_children()
    config.pluginmanager.register(Checks(config, scopes, address), "nostray-checks")
    config.add_cleanup(_forget_guard)


def _forget_guard() -> None:
    global active
    active = None
    os.environ.pop(_RUNNING_UNDER, None)


@dataclass
class _Test:
    item: pytest.Item
    scope: Scope | None = None
    verdict: Verdict | None = None
    has_started: bool = False
    has_failed: bool = False
    is_tearing_down: bool = False


class Checks:
    def __init__(self, config: pytest.Config, scopes: Scopes, address: str) -> None:
        self._scopes = scopes
        self._address = address
        self._has_run_a_test = False
        self._held_report = _reports.HeldReport(config)
        self._summary = _reports.Summary()
        self._timeouts = Timeouts()
        config.pluginmanager.register(self._summary)
        config.pluginmanager.register(self._timeouts)
        self._test: _Test | None = None
        self._live_fixtures: dict[Scope, object] = {}
        self._finished_fixtures: list[Scope] = []
        self._fixture_verdicts: list[Verdict] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        # Ask now, so that the keeper works while pytest prepares the test. If that fails, the
        # set-up asks again, where an error can be reported.
        self._abandon_test()
        with contextlib.suppress(KeeperError, TypeError):
            self._test = _Test(item, self._begin(item.nodeid, "test", item))
        result = yield
        self._abandon_test()
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, object]:
        if not self._has_run_a_test:
            # Set this only now, or xdist's workers would inherit it from their controller.
            os.environ[_RUNNING_UNDER] = self._address
            self._has_run_a_test = True
        try:
            self._start_test(item)
        except (KeeperError, TypeError):
            # Other plugins' teardown hooks rely on their set-up hooks having run.
            yield
            raise
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, object, object]:
        test = self._test
        if test:
            test.is_tearing_down = True
        result = yield
        if test and test.scope:
            # Ask now, so that the keeper works while pytest makes the report.
            with contextlib.suppress(KeeperError):
                self._scopes.ask_to_end(test.scope, self._live_fixtures)
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        test = self._test
        if test is None or test.item is not item:
            return report
        if report.when == "teardown":
            self._report_leaks(test, report)
        elif report.when == "call" or not report.passed:
            # Only a pass is held back. `-x` and fixtures need to see a failure during the teardown.
            test.has_failed = report.failed
            if test.scope:
                test.scope.has_failed = report.failed
            self._held_report.hold(None if report.failed else report)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: FixtureDef[object], request: SubRequest
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        # A hook that makes the teardown report may ask for a fixture. Read the keeper's pending
        # answer about the test before sending another request.
        if self._test and self._test.scope and self._test.scope.is_ending:
            self._end_test(self._test)
        scope = self._begin(_fixture_name(fixturedef, request.node), "fixture", request.node)
        self._scopes.confirm(scope)
        # Finalizers run newest first, so these two enclose the fixture's own.
        request.addfinalizer(lambda: self._after_fixture_teardown(scope))
        try:
            value = self._live_fixtures[scope] = yield
            return value
        finally:
            request.addfinalizer(lambda: self._before_fixture_teardown(scope))
            self._scopes.leave(scope)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, object, object]:
        # After `-x` or Ctrl-C, pytest tears the remaining fixtures down in this hook.
        if self._test:
            self._test.is_tearing_down = True
            self._held_report.release(self._test.item)
        try:
            return (yield)
        finally:
            self._abandon_test()
            self._end_finished_fixtures()
            self._summary.add(self._fixture_verdicts)

    def _begin(self, name: str, kind: str, node: Node) -> Scope:
        allow: list[str] = []
        shared: list[str] = []
        for marker in node.iter_markers():
            if marker.name == "nostray_shared":
                shared = [""]
            if marker.name == "nostray_allow":
                if marker.kwargs or not all(isinstance(text, str) for text in marker.args):
                    raise TypeError('nostray_allow takes only texts, as in nostray_allow("redis")')
                allow.extend(marker.args or [""])
        return self._scopes.begin(name, kind, allow, shared)

    def _start_test(self, item: pytest.Item) -> None:
        test = self._test
        is_in_a_fork = test and test.scope and test.scope.pid != os.getpid()
        if test is None or test.item is not item or test.has_started or is_in_a_fork:
            self._abandon_test()
            test = self._test = _Test(item)
            test.scope = self._begin(item.nodeid, "test", item)
        test.has_started = True
        scope, test.scope = test.scope, None  # one that the keeper refuses must not be ended
        if scope:
            self._scopes.confirm(scope)
            test.scope = scope

    def _end(self, scope: Scope) -> Verdict:
        try:
            return self._timeouts.untimed(lambda: self._scopes.end(scope, self._live_fixtures))
        except KeeperError as error:
            return Verdict(scope.name, True, f"nostray: cannot check {scope.name}: {error}")

    def _end_test(self, test: _Test) -> None:
        scope, test.scope = test.scope, None
        if scope:
            test.verdict = self._end(scope)

    def _abandon_test(self) -> None:
        """Close a test that never got its teardown report."""
        test, self._test = self._test, None
        if test:
            self._end_test(test)
            self._held_report.release(test.item)
            if test.verdict and test.verdict.report:
                self._summary.add([test.verdict])

    def _before_fixture_teardown(self, scope: Scope) -> None:
        # The test's own fixtures are torn down, so check the test now. Otherwise this fixture's
        # teardown could hide a leak of the module's last test that any other test would be blamed
        # for.
        if self._test and self._test.is_tearing_down:
            self._end_test(self._test)
        self._live_fixtures.pop(scope, None)
        self._scopes.enter(scope)

    def _after_fixture_teardown(self, scope: Scope) -> None:
        self._scopes.leave(scope)
        # The check usually waits for the other fixtures that end now, since one of them may stop
        # what this one started. But a fixture that is about to be set up again with its next
        # parameter is checked at once, because the new instance may need the same port.
        self._finished_fixtures.append(scope)
        if self._test and not self._test.is_tearing_down:
            self._end_finished_fixtures()

    def _end_finished_fixtures(self) -> None:
        while self._finished_fixtures:
            verdict = self._end(self._finished_fixtures.pop(0))
            if verdict.report:
                self._fixture_verdicts.append(verdict)

    def _report_leaks(self, test: _Test, teardown: pytest.TestReport) -> None:
        self._end_test(test)
        self._end_finished_fixtures()
        self._test = None

        verdict = test.verdict
        if verdict and verdict.failed and not test.has_failed:
            _reports.fail(self._held_report.report or teardown, verdict.report)
        elif verdict and verdict.report:
            _reports.note(teardown, verdict.report)
        self._held_report.release(test.item)

        while self._fixture_verdicts:
            verdict = self._fixture_verdicts.pop(0)
            if not verdict.failed:
                _reports.note(teardown, verdict.report)
                continue
            if teardown.passed:
                # The heading then reads "ERROR at teardown of" the fixture, not its last user.
                teardown.location = (*teardown.location[:2], f"fixture {verdict.name}")
            _reports.fail(teardown, verdict.report)


def _fixture_name(fixturedef: FixtureDef[object], node: Node) -> str:
    generated = _GENERATED_FIXTURE.match(fixturedef.argname)
    name = generated[1] if generated else fixturedef.argname
    return name if isinstance(node, pytest.Session) else f"{node.nodeid}::{name}"
