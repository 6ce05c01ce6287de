"""Under the recipe for an agent's commands, a suite passes or fails as it does alone."""

import os

LEAK = "shop/test_plain.py::test_leak"


def recipe(runner):
    options = ["--owner", str(os.getpid()), "--timeout", "2m", "--on-leak", "warn", "--known"]
    return [runner.binary, "contain", *options, "--spare-started", "--"]


def test_a_suite_that_checks_for_leaks_still_fails(runner):
    run = runner.run([*recipe(runner), *runner.pytest(LEAK, "--nostray")])
    assert not runner.running()
    assert (run.status, run.outcomes()) == (1, {"test_plain::test_leak": "failure"})


def test_a_suite_that_merely_has_the_package_still_passes(runner):
    run = runner.run([*recipe(runner), *runner.pytest(LEAK)])
    assert not runner.running()
    assert (run.status, run.outcomes()) == (0, {})
    assert str(run.pid("plain-leak")) in run.output
