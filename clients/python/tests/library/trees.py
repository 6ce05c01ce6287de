"""The table of cases that all the libraries share, and probes that do not rely on nostray."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

FOLDER = Path(__file__).parents[3] / "cases"
WORDS = {"{python}": sys.executable, "{fixture}": str(FOLDER / "fixture.py")}
CASES = {
    case["name"]: [WORDS.get(word, word) for word in case["argv"]]
    for case in json.loads((FOLDER / "cases.json").read_text())
}
PIPE = subprocess.PIPE
PATIENCE = 20

unix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals and sh")


def python(source, *arguments):
    return [sys.executable, "-c", source, *map(str, arguments)]


def is_running(pid):
    try:
        # Linux shows a zombie once the first thread has exited, while others may still hold a port.
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Case:
    """A running case, from the line that it printed."""

    def __init__(self, line):
        announced = json.loads(line)
        self.port, self.pids = announced["port"], announced["pids"]

    def survivors(self):
        return list(filter(is_running, self.pids))

    def assert_gone(self):
        with socket.socket() as server:
            server.bind(("127.0.0.1", self.port))
        assert self.survivors() == []

    def await_gone(self):
        """After the host's death, nobody is left to announce the end."""
        wait_until(lambda: not self.survivors())
        self.assert_gone()
