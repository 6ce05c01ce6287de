"""Exactly the right tests and fixtures are blamed, under the real pytest."""

import multiprocessing
import os
import shutil
import sys

import pytest

# `loadfile` keeps each module in one worker, so that its fixtures run once.
SERIAL_AND_PARALLEL = pytest.mark.parametrize(
    "mode", [[], ["-n2", "--dist=loadfile"]], ids=["serial", "xdist"]
)
FORK_WITH_THREADS = "-Wignore:This process:DeprecationWarning"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork or SIGALRM")


@SERIAL_AND_PARALLEL
def test_a_whole_project(runner, mode):
    run = runner.guarded("shop", *mode)
    assert run.outcomes() == {
        "test_plain::test_leak": "failure",
        "test_plain::test_daemon": "failure",
        "test_plain::test_fixture_forgets": "failure",
        "test_plain::test_ordinary_failure": "failure",
        "test_good_module::test_leaks_beside_it": "failure",
        "test_leaky_module::test_last_user": "error",
        "test_classes.Tidy::test_a_leak": "failure",
        "test_classes.Leaky::test_innocent": "error",
    }
    assert run.blame() == {
        "plain-leak": "shop/test_plain.py::test_leak",
        "daemon": "shop/test_plain.py::test_daemon",
        "forgetful-fixture": "shop/test_plain.py::test_fixture_forgets",
        "beside": "shop/test_good_module.py::test_leaks_beside_it",
        "cache": "shop/test_leaky_module.py::cache",
        "method-leak": "shop/test_classes.py::Tidy::test_a_leak",
        "class-leak": "shop/test_classes.py::Leaky::setUpClass",
    }
    assert run.status == 1
    assert "6 failed, 8 passed, 2 errors" in run.output
    assert "ERROR at teardown of fixture shop/test_leaky_module.py::cache" in run.output
    assert str(run.pid("plain-leak")) in run.message("test_plain::test_leak")
    assert "nostray" not in run.message("test_plain::test_ordinary_failure")


@posix_only
@SERIAL_AND_PARALLEL
def test_redis(runner, mode):
    if not shutil.which("redis-server"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs redis-server")
    run = runner.guarded("servers", *mode)
    assert run.outcomes() == {"test_redis::test_leaks_redis": "failure"}
    assert run.blame()["redis"] == "servers/test_redis.py::test_leaks_redis"
    assert "redis-server" in run.message("test_redis::test_leaks_redis")


def test_multiprocessing_workers_are_blamed_and_janitors_are_not(runner):
    run = runner.guarded("workers/test_workers.py", FORK_WITH_THREADS)
    methods = multiprocessing.get_all_start_methods()
    assert run.outcomes() == {f"test_workers::test_leak[{m}]": "failure" for m in methods}
    assert run.blame() == {
        f"worker-{m}": f"workers/test_workers.py::test_leak[{m}]" for m in methods
    }


def test_a_leaked_pool_neither_refills_nor_hangs_the_exit(runner):
    run = runner.guarded("workers/test_pools.py", FORK_WITH_THREADS)
    assert run.outcomes() == {"test_pools::test_leaks_a_pool": "failure"}
    assert set(run.blame().values()) == {"workers/test_pools.py::test_leaks_a_pool"}


def test_wider_fixtures(runner):
    run = runner.guarded("fixtures/test_fixtures.py")
    assert run.blame() == {
        "flavour-one": "fixtures/test_fixtures.py::flavour",
        "flavour-two": "fixtures/test_fixtures.py::flavour",
        "after-asking": "fixtures/test_fixtures.py::test_asks_late",
        "teardown-leak": "fixtures/test_fixtures.py::parting",
        "session-leak": "forever",
    }
    assert run.outcomes() == {
        "test_fixtures::test_flavours[two]": "error",
        "test_fixtures::test_asks_late": "failure",
        "test_fixtures::test_last": "error",
    }
    for stray in ["flavour-two", "teardown-leak", "session-leak"]:
        assert str(run.pid(stray)) in run.message("test_fixtures::test_last")


def test_a_fixture_owns_what_tests_start_through_it(runner):
    run = runner.guarded("fixtures/test_on_demand.py")
    assert run.blame() == {
        "its-own": "fixtures/test_on_demand.py::test_fills_the_fixtures_and_leaks",
        "forgotten": "fixtures/test_on_demand.py::forgetful_factory",
    }
    assert run.outcomes() == {
        "test_on_demand::test_fills_the_fixtures_and_leaks": "failure",
        "test_on_demand::test_what_the_fixtures_hold_lives_on": "error",
    }


def test_fixtures_are_still_checked_after_an_early_stop(runner):
    run = runner.guarded("fixtures/test_fixtures.py", "-x", "-k", "asks_late or test_last")
    assert run.outcomes() == {"test_fixtures::test_asks_late": "failure"}
    assert run.blame()["session-leak"] == "forever"
    summary = run.output.split("processes left running")[1].split("short test summary")[0]
    assert str(run.pid("session-leak")) in summary


def test_a_hook_may_set_up_a_fixture_for_the_last_report(runner):
    run = runner.guarded("hooks", "-Wignore::DeprecationWarning", "-Wignore::pytest.PytestWarning")
    assert run.outcomes() == {"test_hooks::test_leaks": "failure"}
    assert run.blame() == {"leak": "hooks/test_hooks.py::test_leaks"}


def test_markers(runner):
    run = runner.guarded("markers")
    assert run.outcomes() == {
        "test_markers::test_allows_another": "failure",
        "test_markers::test_bad_marker": "error",
    }
    assert run.blame() == {"surprise": "markers/test_markers.py::test_allows_another"}
    assert "takes only texts" in run.message("test_markers::test_bad_marker")


@SERIAL_AND_PARALLEL
def test_a_leak_neither_hides_nor_is_hidden_by_another_outcome(runner, mode):
    run = runner.guarded("outcomes/test_outcomes.py", *mode)
    assert run.outcomes() == {
        "test_outcomes::test_fails_and_leaks": "failure",
        "test_outcomes::test_xfail": "failure",
        "test_outcomes::test_skips": "failure",
        "test_outcomes::test_set_up_breaks": "error",
    }
    assert "its own failure" in run.message("test_outcomes::test_fails_and_leaks")
    summary = run.output.split("processes left running")[1].split("short test summary")[0]
    assert str(run.pid("with-failure")) in summary
    assert str(run.pid("with-error")) in summary


def test_warn_passes_even_where_warnings_are_errors(runner):
    run = runner.guarded("shop/test_good_module.py", guard=["--on-leak", "warn"])
    assert (run.status, run.outcomes()) == (0, {})
    summary = run.output.split("processes left running")[1].split("3 passed")[0]
    assert str(run.pid("beside")) in summary


def test_a_pytest_that_a_test_runs_is_left_alone_and_that_test_answers_for_it(runner):
    run = runner.guarded("outcomes/test_nested.py", "-p", "pytester")
    tests = {how: f"test_runs_pytest_inside[{how}]" for how in ["inprocess", "subprocess"]}
    assert run.outcomes() == {f"test_nested::{test}": "failure" for test in tests.values()}
    assert run.blame() == {how: f"outcomes/test_nested.py::{test}" for how, test in tests.items()}


def test_a_leak_is_rerun_like_any_failure(runner):
    run = runner.guarded("shop/test_good_module.py", "--reruns=1")
    assert "1 failed, 2 passed, 1 rerun" in run.output


@posix_only
def test_each_test_in_a_fork(runner):
    run = runner.guarded("forking", FORK_WITH_THREADS)
    assert run.outcomes() == {"test_forked::test_leak": "failure"}
    assert run.blame() == {"from-a-fork": "forking/test_forked.py::test_leak"}


@posix_only
def test_a_timeout_that_fails_the_test(runner):
    run = runner.guarded("timeouts", "-k", "hangs or after", "--timeout-method=signal")
    assert run.outcomes() == {"test_timeouts::test_hangs": "failure"}
    assert "Timeout" in run.message("test_timeouts::test_hangs")
    assert run.blame() == {"hung": "timeouts/test_timeouts.py::test_hangs"}


def test_a_timeout_that_ends_the_runner(runner):
    run = runner.guarded("timeouts", "-k", "hangs", "--timeout-method=thread")
    assert run.status == 1
    assert run.blame() == {"hung": "timeouts/test_timeouts.py::test_hangs"}


def test_the_wait_for_a_leak_does_not_count_towards_the_timeout(runner):
    arguments = ["timeouts", "-k", "stubborn", "--timeout=5", "--timeout-method=thread"]
    run = runner.guarded(*arguments, guard=["--settle=3s", "--grace=2.5s"])
    assert run.outcomes() == {"test_timeouts::test_stubborn": "failure"}
    assert "Timeout" not in run.output


@pytest.mark.parametrize("mode", [[], ["-n1"]], ids=["serial", "xdist"])
def test_a_killed_runner(runner, mode):
    run = runner.guarded("timeouts", "-k", "kills", *mode)
    assert run.status != 0
    assert run.blame() == {"orphan": "timeouts/test_timeouts.py::test_kills_its_runner"}
