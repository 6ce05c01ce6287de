"""What outlives a test without failing it, and when that is stopped."""

import pytest

LAZY = "sharing/test_lazy.py"
STARTS = f"{LAZY}::test_starts"
USES_FAILS = {"test_lazy::test_uses": "failure"}


def test_the_failures_name_the_remedy(runner):
    run = runner.guarded(LAZY)
    assert run.outcomes() == {"test_lazy::test_starts": "failure", **USES_FAILS}
    assert "--shared TEXT" in run.message("test_lazy::test_starts")
    assert f"was stopped after {STARTS}" in run.output


def test_an_allowed_process_is_not_stopped_silently(runner):
    run = runner.guarded(LAZY, guard=["--allow", "lazy-helper"])
    assert run.outcomes() == USES_FAILS
    assert run.output.count(f"was stopped after {STARTS}") == 1


@pytest.mark.parametrize("how", ["option", "rule", "process", "lazy-helper"])
def test_a_shared_process_is_no_leak(runner, how):
    config = runner.folder / "nostray.toml"
    config.write_text('[[rule]]\ncommand = "lazy-helper"\naction = "shared"\nreason = "lazy"\n')
    guard = {"option": ["--shared", "lazy-helper"], "rule": ["--trust-config", "--config", config]}
    if how not in guard:
        runner.env["SHARE"] = how
    run = runner.guarded(LAZY, guard=guard.get(how, []))
    assert (run.status, run.outcomes(), run.blame()) == (0, {}, {})


def test_a_shared_process_that_outlives_the_run_is_a_leak_of_no_test(runner):
    runner.env.update(SHARE="process", KEEP="1")
    run = runner.guarded(LAZY)
    assert (run.status, run.outcomes(), run.blame()) == (123, {}, {"lazy-helper": None})
    assert "shared between tests" in run.output


def test_share_does_nothing_without_a_guard(runner):
    runner.env["SHARE"] = "process"
    assert runner.run(runner.pytest(LAZY)).status == 0


@pytest.mark.parametrize("reaction", ["warn", "ignore"])
def test_a_leak_that_fails_nothing_runs_until_the_end(runner, reaction):
    runner.env["KEEP"] = "1"
    run = runner.guarded(LAZY, guard=["--on-leak", reaction])
    assert (run.status, run.outcomes(), run.blame()) == (0, {}, {"lazy-helper": STARTS})
    assert [leak["fate"] for leak in run.leaks()] != ["running"]


def test_only_what_the_baseline_lacks_is_stopped_early(runner):
    baseline = ["--baseline", runner.folder / "baseline.toml"]
    assert runner.guarded(LAZY, guard=[*baseline, "--update-baseline"]).status == 0
    run = runner.guarded(LAZY, "shop/test_plain.py::test_leak", guard=baseline)
    assert run.outcomes() == {"test_plain::test_leak": "failure"}
    assert "still running" not in run.message("test_plain::test_leak")


def test_reclaim_forces_either_time(runner):
    run = runner.guarded(LAZY, guard=["--on-leak=warn", "--reclaim=after-test"])
    assert run.outcomes() == USES_FAILS
    run = runner.guarded(LAZY, guard=["--reclaim=after-run"])
    assert run.outcomes() == {"test_lazy::test_starts": "failure"}


@pytest.mark.parametrize("delay", ["0", "0.2"])
def test_a_restarted_worker_blames_only_the_first_test(runner, delay):
    runner.env["RESTART_DELAY"] = delay
    run = runner.guarded("sharing/test_supervisor.py")
    tests = ["test_leaves_a_supervisor", "test_leaks_the_same_command", "test_leaks_it_again"]
    assert run.outcomes() == {f"test_supervisor::{test}": "failure" for test in tests}
    assert [leak["test"].split("::")[1] for leak in run.leaks()] == tests


def test_a_process_started_at_import_does_not_hang_the_exit(runner):
    run = runner.guarded("sharing/test_at_import.py", "-Wignore")
    assert (run.status, run.outcomes()) == (123, {})
    assert "Python is waiting for 'Process-1'" in run.output


def test_a_warning_lets_a_process_finish_at_the_exit(runner):
    result = runner.folder / "result"
    runner.env["RESULT"] = str(result)
    run = runner.guarded("sharing/test_work_at_exit.py", "-Wignore", guard=["--on-leak=warn"])
    assert (run.status, result.read_text()) == (0, "uploaded")


def test_a_test_sees_no_socket_of_the_plugin(runner):
    assert runner.guarded("sharing/test_sockets.py").status == 0
