import os

import pytest
import strays


@pytest.fixture(params=["inprocess", "subprocess"])
def inner_leak(request, pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(strays.__file__))
    pytester.makepyfile(f"import strays\ndef test_inner(): strays.start({request.param!r})")
    getattr(pytester, f"runpytest_{request.param}")().assert_outcomes(passed=1)
    assert request.param in strays.running()


def test_runs_pytest_inside(inner_leak):
    pass
