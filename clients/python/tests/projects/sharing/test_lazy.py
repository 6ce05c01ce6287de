"""The first test starts a helper that the second one uses, and the module's end stops."""

import os

import pytest
import strays

from nostray.pytest_plugin import share

helpers = []


@pytest.fixture(scope="module", autouse=True)
def stop_helpers():
    yield
    if "KEEP" not in os.environ:
        strays.stop(helpers[0])


def test_starts():
    helpers.append(strays.start("lazy-helper"))
    if how := os.environ.get("SHARE"):
        share(helpers[0] if how == "process" else how)


def test_uses():
    assert "lazy-helper" in strays.running()
