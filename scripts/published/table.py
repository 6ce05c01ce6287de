"""The published suites, each chosen for its use of processes."""

import json
import subprocess
import sys
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]


def read_junit(path: Path) -> dict[str, str]:
    results = {}
    for case in ElementTree.parse(path).iter("testcase"):
        problems = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
        results[f"{case.get('classname')}::{case.get('name')}"] = "+".join(problems) or "passed"
    return results


@dataclass(frozen=True)
class Suite:
    name: str
    # Downloads and installs the suite into the folder that it is given. It is called once.
    fetch: Callable[[Path], None]
    # Gives the command, from that folder, the file to write results to, and whether it is guarded.
    command: Callable[[Path, Path, bool], list[str]]
    # Where the command runs, inside that folder.
    directory: str = "."
    # Gives each test's outcome, from the file of results.
    read_results: Callable[[Path], dict[str, str]] = read_junit


def python_suite(
    name: str, version: str, arguments: Sequence[str], needs: Sequence[str] = ()
) -> Suite:
    """A suite in a source distribution on PyPI, run by pytest with these arguments."""

    def fetch(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        pip = [str(folder / "venv/bin/python"), "-m", "pip", "--quiet"]
        download = ["download", "--no-deps", "--no-binary", name, f"{name}=={version}"]
        subprocess.run([*pip, *download], cwd=folder, check=True)
        with tarfile.open(folder / f"{name}-{version}.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        editable = ["-e", str(folder / f"{name}-{version}"), "-e", str(ROOT / "clients/python")]
        subprocess.run([*pip, "install", "pytest==8.4.2", *needs, *editable], check=True)

    def command(folder: Path, results: Path, _is_guarded: bool) -> list[str]:
        # The plugin is inert without a guard. Some suites run `python` from PATH.
        path = f"PATH={folder / 'venv/bin'}:/usr/bin:/bin"
        return ["env", path, "python", "-m", "pytest", f"--junit-xml={results}", *arguments]

    return Suite(name, fetch, command, f"{name}-{version}")


def read_go_events(path: Path) -> dict[str, str]:
    events = [json.loads(line) for line in path.read_text().splitlines() if line.startswith("{")]
    ends = [event for event in events if event["Action"] in ("pass", "fail", "skip")]
    return {event["Test"]: event["Action"] for event in ends if "Test" in event}


def go_suite(package: str) -> Suite:
    """The suite of a package in Go's standard library, which comes with Go itself."""
    with_go = ["sh", "-c", 'cd "$0" && . ./environment.sh && eval "$1"', str(ROOT / "clients/go")]

    def fetch(_folder: Path) -> None:
        subprocess.run([*with_go, "go version"], check=True)

    def command(_folder: Path, results: Path, _is_guarded: bool) -> list[str]:
        return [*with_go, 'go test -count=1 -vet=off -json "$2" >"$3"', package, str(results)]

    return Suite(f"go-{Path(package).name}", fetch, command, read_results=read_go_events)


SUITES = [
    python_suite(
        "joblib",
        "1.5.2",
        ["joblib/test/test_parallel.py", "-k", "simple_parallel or context_manager or reuse"],
    ),
    python_suite(
        "psutil",
        "7.2.2",
        ["-p", "nostray", "tests/test_connections.py"],
        needs=["psleak", "pytest-instafail", "pytest-xdist"],
    ),
    python_suite(
        "pexpect",
        "4.9.0",
        ["tests/test_popen_spawn.py", "tests/test_isalive.py", "tests/test_constructor.py"],
    ),
    python_suite(
        "billiard",
        "4.2.1",
        # The two tests that are left out fail now and then without a guard.
        ["t/unit/test_pool.py", "t/unit/test_spawn.py", "-k", "not (counter or set_pdeathsig)"],
        needs=["psutil"],
    ),
    go_suite("os/exec"),
    go_suite("net/http/cgi"),
]
