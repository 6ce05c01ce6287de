import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

PROJECTS = Path(__file__).parent / "projects"
sys.path.insert(0, str(PROJECTS / "support"))
import strays  # noqa: E402

PATIENCE = 100


@dataclass
class Run:
    status: int
    output: str
    folder: Path

    def outcomes(self):
        """`file::test` to the outcomes that JUnit XML shows for it, other than a pass."""
        found = {}
        for name, problem in self._problems():
            found[name] = f"{found[name]}+{problem.tag}" if name in found else problem.tag
        return found

    def message(self, test):
        return "\n".join(problem.text for name, problem in self._problems() if name == test)

    def _problems(self):
        for case in ElementTree.parse(self.folder / "junit.xml").iter("testcase"):
            owner = case.get("classname").split(".", 1)[-1]
            for child in case:
                if child.tag in ("failure", "error", "skipped"):
                    yield f"{owner}::{case.get('name')}", child

    def pid(self, stray):
        return next(pid for name, pid, _ in self._strays() if name == stray)

    def blame(self):
        """Each leaked stray's name to the scope that the keeper's own report gives it."""
        names = {pid: name for name, pid, _ in self._strays()}
        return {names.get(leak["pid"], str(leak["argv"])): leak["test"] for leak in self.leaks()}

    def leaks(self):
        processes = json.loads((self.folder / "report.json").read_text())["processes"]
        return [process for process in processes if process["verdict"] == "leak"]

    def _strays(self):
        return strays.recorded(self.folder / "strays")


class Runner:
    """Runs the real pytest on one of the projects."""

    def __init__(self, folder):
        self.folder = folder
        self.binary = os.environ["NOSTRAY_BIN"]
        (folder / "strays").mkdir()
        inherited = os.environ.items()
        self.env = {k: v for k, v in inherited if not k.startswith(("NOSTRAY_", "PYTEST_"))}
        self.env.pop("GITHUB_ACTIONS", None)
        self.env.update(NOSTRAY_BIN=self.binary, NOSTRAY_SETTLE="50ms")
        self.env.update(STRAYS=str(folder / "strays"), COLUMNS="200")

    def pytest(self, *arguments):
        reports = [f"--junit-xml={self.folder / 'junit.xml'}", f"--basetemp={self.folder / 't'}"]
        return [sys.executable, "-m", "pytest", *reports, *arguments]

    def guard(self, *options):
        return [self.binary, "run", "--json", self.folder / "report.json", *options, "--"]

    def guarded(self, *arguments, guard=()):
        run = self.run([*self.guard(*guard), *self.pytest(*arguments)])
        assert not self.running(), "something outlived the guard"
        return run

    def run(self, command):
        # A file, since a stray would hold a pipe open.
        with open(self.folder / "output", "w+", errors="replace") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            status = subprocess.call(
                command, cwd=PROJECTS, env=self.env, timeout=PATIENCE, **streams
            )
            output.seek(0)
            run = Run(status, output.read(), self.folder)
        print(run.output)
        return run

    def running(self):
        return strays.running(self.folder / "strays")


@pytest.fixture
def runner(tmp_path):
    runner = Runner(tmp_path)
    yield runner
    for process in runner.running().values():
        process.kill()
