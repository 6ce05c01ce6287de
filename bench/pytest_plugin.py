"""What the pytest plugin adds to a test that spawns nothing.

usage: python bench/pytest_plugin.py NOSTRAY [--json]

Run it with a Python that has pytest and clients/python installed, such as the one that
`clients/python/test` makes in .tools/python.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

TARGET_MICROSECONDS = 200
TESTS = 1000
ROUNDS = 7
CROWDS = (0, 3000)

# Times whole tests from inside, so that start-up and collection stay out of the figure.
CONFTEST = """
import pathlib, statistics, time
starts = []
def pytest_runtest_logstart():
    starts.append(time.perf_counter())
def pytest_sessionfinish(session):
    is_checked = session.config.pluginmanager.has_plugin("nostray-checks")
    laps = [after - before for before, after in zip(starts, starts[1:])]
    pathlib.Path("result").write_text(f"{is_checked} {statistics.median(laps) * 1e6}")
"""


def microseconds_per_test(binary: str, project: Path, *, with_plugin: bool) -> float:
    plugin = ["-p", "nostray"] if with_plugin else []
    subprocess.run(
        [binary, "run", "--", sys.executable, "-m", "pytest", "-q", *plugin],
        cwd=project,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    is_checked, median = (project / "result").read_text().split()
    if is_checked != str(with_plugin):
        raise SystemExit("the plugin did not reach the keeper, so there is nothing to measure")
    return float(median)


@contextlib.contextmanager
def crowd(size: int) -> Iterator[None]:
    """Processes outside the guard. Each reads one pipe, so all end when this program does."""
    reader, writer = os.pipe()
    members = []
    try:
        for _ in range(size):
            members.append(subprocess.Popen(["cat"], stdin=reader))
        yield
    finally:
        os.close(reader)
        os.close(writer)
        for member in members:
            member.wait()


def measure(binary: str, project: Path, unrelated: int) -> dict[str, float]:
    with crowd(unrelated):
        # In pairs, so that a change in the machine's load falls on both sides.
        pairs = [
            [microseconds_per_test(binary, project, with_plugin=on) for on in (False, True)]
            for _ in range(ROUNDS)
        ]
    return {
        "unrelated_processes": unrelated,
        "bare_us": round(statistics.median(bare for bare, _ in pairs)),
        "added_us": round(statistics.median(checked - bare for bare, checked in pairs)),
        "target_us": TARGET_MICROSECONDS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the pytest plugin's cost per test.")
    parser.add_argument("nostray", type=os.path.abspath, help="a release build of the command")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "pytest.ini").write_text("[pytest]\n")
        (project / "conftest.py").write_text(CONFTEST)
        tests = (f"def test_{number}(): pass\n" for number in range(TESTS))
        (project / "test_empty.py").write_text("".join(tests))
        rows = [measure(arguments.nostray, project, size) for size in CROWDS]
    if arguments.json:
        print(json.dumps(rows))
        return
    for row in rows:
        print(
            "pytest plugin, {unrelated_processes} unrelated processes: +{added_us} µs "
            "on a test of {bare_us} µs (target: under {target_us} µs)".format(**row)
        )


if __name__ == "__main__":
    main()
