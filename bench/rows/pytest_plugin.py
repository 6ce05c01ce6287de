"""What the pytest plugin adds to a test that spawns nothing. The target is under 200 µs."""

import os
import subprocess
from functools import partial
from pathlib import Path
from statistics import median

from lab import REPOSITORY, Lab, MeasurementError, table
from rows.crowd import CROWD, in_a_crowd

PYTHON = REPOSITORY / ".tools/python/bin/python"
TESTS = 1000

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


def microseconds_per_test(lab: Lab, project: Path, plugin: list[str]) -> float:
    done = subprocess.run(
        [lab.nostray, "run", "--", PYTHON, "-m", "pytest", "-q", *plugin],
        cwd=project,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        stdout=subprocess.DEVNULL,
        check=False,
    )
    if done.returncode:
        raise MeasurementError(f"pytest exited with {done.returncode}")
    is_checked, microseconds = (project / "result").read_text().split()
    if is_checked != str(bool(plugin)):
        raise MeasurementError("the plugin did not reach the keeper")
    return float(microseconds)


def compare(lab: Lab, project: Path, title: str) -> float:
    contenders = {
        "without the plugin": partial(microseconds_per_test, lab, project, []),
        "with the plugin": partial(microseconds_per_test, lab, project, ["-p", "nostray"]),
    }
    samples = lab.interleave(contenders, 9)
    table(title, "µs", samples, "without the plugin")
    return median(samples["with the plugin"]) - median(samples["without the plugin"])


def measure(lab: Lab) -> None:
    if not PYTHON.exists():
        print("(pytest is not installed: clients/python/lint or clients/python/test does that)")
        return
    project = lab.scratch / "pytest"
    project.mkdir(exist_ok=True)
    (project / "pytest.ini").write_text("[pytest]\n")
    (project / "conftest.py").write_text(CONFTEST)
    tests = (f"def test_{number}(): pass\n" for number in range(TESTS))
    (project / "test_empty.py").write_text("".join(tests))

    alone = compare(lab, project, "pytest: an empty test")
    print(f"  the plugin adds {alone:.0f} µs")
    title = f"pytest: an empty test, among {CROWD:,} other processes"
    crowded = in_a_crowd(lab, partial(compare, lab, project, title))
    print(f"  the plugin adds {crowded:.0f} µs")
