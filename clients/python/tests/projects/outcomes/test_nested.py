import pytest
import strays


def test_runs_pytest_inside(pytester):
    pytester.makepyfile("import strays\ndef test_inner(): strays.start('inner')")
    pytester.runpytest_inprocess().assert_outcomes(failed=1)


def test_leaks_after_an_inner_run(pytester):
    pytester.makepyfile("def test_inner(): pass")
    assert pytester.runpytest_inprocess().ret == pytest.ExitCode.OK
    strays.start_daemon("outer")
