"""When the plugin is active, and how `--nostray` starts a guard."""

import os
import shutil
import sys
import sysconfig

import pytest

LEAK = "shop/test_plain.py::test_leak"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")


def test_inert_without_a_guard(runner):
    run = runner.run(runner.pytest(LEAK, "markers/test_markers.py::test_allows_all"))
    assert (run.status, run.outcomes()) == (0, {})
    assert set(runner.running()) == {"plain-leak", "anything"}


@pytest.mark.parametrize("how", ["module", "script", "addopts"])
def test_the_option_starts_a_guard(runner, how):
    command = runner.pytest(LEAK, "--nostray")
    if how == "script":
        command[:3] = [shutil.which("pytest", path=sysconfig.get_path("scripts"))]
    if how == "addopts":
        runner.env["PYTEST_ADDOPTS"] = command.pop() + " -n1"
    run = runner.run(command)
    assert not runner.running()
    assert (run.status, run.outcomes()) == (1, {"test_plain::test_leak": "failure"})


def test_the_option_reuses_a_guard(runner):
    runner.env["NOSTRAY_BIN"] = "never-needed"
    assert runner.guarded(LEAK, "--nostray").blame() == {"plain-leak": LEAK}


def test_the_command_is_found_on_path(runner):
    runner.env["PATH"] = os.path.dirname(runner.env.pop("NOSTRAY_BIN"))
    assert runner.run(runner.pytest(LEAK, "--nostray")).status == 1


@pytest.mark.parametrize(
    ("binary", "cause"),
    [
        ("", "name it in NOSTRAY_BIN"),
        (" \r", "name it in NOSTRAY_BIN"),
        ("no/such", "cannot run no/such"),
    ],
)
def test_a_missing_command_is_bad_usage(runner, binary, cause):
    runner.env.update(NOSTRAY_BIN=binary, PATH=str(runner.folder))
    run = runner.run(runner.pytest(LEAK, "--nostray"))
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert cause in run.output
    assert not runner.running()


@posix_only
def test_a_run_that_gets_no_guard_restarts_once_and_keeps_its_flags(runner):
    unguarded = runner.folder / "unguarded"
    unguarded.write_text('#!/bin/sh\necho "restarted: $*"\nshift 2\nexec "$@"\n')
    unguarded.chmod(0o755)
    runner.env["NOSTRAY_BIN"] = str(unguarded)
    command = runner.pytest("shop/test_plain.py::test_tidy", "--nostray")
    run = runner.run([command[0], "-B", *command[1:]])
    assert run.status == 0
    assert run.output.count(f"restarted: run -- {sys.executable} -B -m pytest") == 1


def test_a_host_program_is_not_restarted(runner):
    host = "import pytest; print('host began'); raise SystemExit(pytest.main())"
    run = runner.run([sys.executable, "-c", host, "--nostray", "shop/test_plain.py::test_tidy"])
    assert run.status == 0
    assert run.output.count("host began") == 1
    assert "cannot restart a program" in run.output


def test_an_address_left_over_from_another_run_only_warns(runner):
    show = "import os; print(os.environ['NOSTRAY_SOCKET'])"
    ended = runner.run([*runner.guard(), sys.executable, "-c", show])
    runner.env["NOSTRAY_SOCKET"] = ended.output.strip()
    run = runner.run(runner.pytest("shop/test_plain.py::test_tidy"))
    assert run.status == 0
    assert "nostray: not checking each test" in run.output


def test_the_option_starts_a_guard_in_spite_of_such_an_address(runner):
    runner.env["NOSTRAY_SOCKET"] = str(runner.folder / "nobody-listens")
    run = runner.run(runner.pytest(LEAK, "--nostray"))
    assert not runner.running()
    assert (run.status, run.outcomes()) == (1, {"test_plain::test_leak": "failure"})
