"""The oldest pytest and pluggy that the plugin claims, which environment.sh installs."""

import sys
from importlib import metadata
from pathlib import Path

OLDEST = str(Path(sys.prefix) / "oldest")


def test_the_declared_pluggy_is_the_one_that_is_tried():
    (pluggy,) = metadata.distributions(name="pluggy", path=[OLDEST])
    oldest = pluggy.version.removesuffix(".0")
    assert metadata.requires("nostray") == [f'pluggy>={oldest} ; extra == "pytest"']


def test_a_project_under_the_oldest_pytest(runner):
    # The other plugins need a later pytest, and this one rewrites asserts only for an old Python.
    runner.env.update(PYTHONPATH=OLDEST, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    run = runner.guarded("shop", "-p", "nostray.pytest_plugin", "--assert=plain", "-Wdefault")
    assert "pytest-7.0.0" in run.output
    assert "6 failed, 8 passed" in run.output
    assert run.blame()["plain-leak"] == "shop/test_plain.py::test_leak"
    assert run.blame()["cache"] == "shop/test_leaky_module.py::cache"
