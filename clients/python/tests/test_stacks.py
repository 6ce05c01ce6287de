"""The stack of a test that hangs."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the request is a signal")


@pytest.mark.parametrize("arguments", [[], ["--numprocesses=2"]])
def test_a_hung_test_shows_its_stack(runner, arguments):
    temporary = runner.folder / "temporary"
    temporary.mkdir()
    runner.env["TMPDIR"] = str(temporary)
    run = runner.guarded("hanging/test_hangs.py", *arguments, guard=["--test-timeout", "3s"])
    report = json.loads((runner.folder / "report.json").read_text())
    assert (run.status, report["timed_out_test"]) == (124, "hanging/test_hangs.py::test_hangs")
    [stack] = report["hang"]["stacks"]
    assert "line 5 in wait_for_the_database" in stack["text"]
    assert "line 9 in test_hangs" in run.output
    assert "/pluggy/" not in run.output
    assert not list(temporary.glob("nostray-stacks-*"))
