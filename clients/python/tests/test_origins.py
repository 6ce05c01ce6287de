"""A leak is shown with the line that started it."""

import sys
from pathlib import Path

import pytest

PROJECTS = Path(__file__).parent / "projects"
FILE = PROJECTS / "origins/test_origins.py"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs the order of pids")


def marked_lines():
    lines = enumerate(FILE.read_text().splitlines(), 1)
    return {text.split("  # ")[1]: number for number, text in lines if "  # test_" in text}


def test_each_way_to_start_a_process(runner):
    run = runner.guarded("origins", "-Wignore")
    found = {leak["test"].split("::")[1]: leak["origin"] for leak in run.leaks()}
    expected = {test: {"file": str(FILE), "line": line} for test, line in marked_lines().items()}
    assert found == {**expected, "test_no_line_of_ours": None}
    line = marked_lines()["test_shell"]
    assert f"started from origins/test_origins.py:{line}" in run.message("test_origins::test_shell")


def test_the_annotation_is_on_that_line(runner):
    runner.env.update(GITHUB_ACTIONS="true", GITHUB_WORKSPACE=str(PROJECTS))
    runner.env.pop("GITHUB_STEP_SUMMARY", None)
    run = runner.guarded("origins", "-k", "test_daemon")
    line = marked_lines()["test_daemon"]
    assert f"::error file=origins/test_origins.py,line={line}," in run.output
