"""Timing the stop of a large tree, and reading a keeper's memory."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab import Lab, MeasurementError, installed, values

FLOOR = "kill and reap known pids"
CONTAIN = "nostray contain"
NAMED = "nostray run, every leak named"
NO_SETTLE = ["--settle", "0", "--confirm-within", "5m"]
# Bun takes a path for a script, so the command must be a name that it finds on PATH.
BUN = ["bun", "--no-orphans", "run", "--silent"]
ORPHANS = range(0, 20_000 + 1, 5000)


@dataclass
class Stop:
    milliseconds: float
    peak_kib: int
    finished: bool


def stoppers(lab: Lab, shape: str, count: int) -> dict[str, list[str]]:
    """The floor and nostray, each around a root that leaves this tree."""
    root = [lab.forest, shape, str(count)]
    report = ["--on-leak", "warn", "--json", str(lab.scratch / "report.json")]
    return {
        FLOOR: [lab.forest, "floor", shape, str(count)],
        CONTAIN: [lab.nostray, "contain", *NO_SETTLE, "--", *root],
        NAMED: [lab.nostray, "run", *NO_SETTLE, *report, "--", *root],
    }


def peers(lab: Lab, shape: str, count: int) -> dict[str, list[str]]:
    root = [lab.forest, shape, str(count)]
    found = installed(
        {"processkit-cli": [*lab.processkit, *root], "bun --no-orphans": [*BUN, "env", *root]}
    )
    if importlib.util.find_spec("psutil"):
        found["psutil"] = [sys.executable, str(Path(__file__).with_name("psutil_guard.py")), *root]
    else:
        print("(psutil is not installed)")
    return found


def time_stop(lab: Lab, argv: Sequence[str]) -> Stop:
    """From the root's exit to the guard's. Members hold stdout, so its end shows them gone."""
    errors = lab.scratch / "stderr"
    with (
        errors.open("wb") as stderr,
        subprocess.Popen(
            [lab.forest, "time", "1", *argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        ) as clock,
    ):
        assert clock.stdin and clock.stdout
        failed = clock.wait()
        pipe = clock.stdout.fileno()
        os.set_blocking(pipe, False)
        output, finished = b"", True
        try:
            while chunk := os.read(pipe, 4096):
                output += chunk
        except BlockingIOError:
            finished = False
        # Survivors leave at the end of their input, and must be gone before the next round.
        clock.stdin.close()
        os.set_blocking(pipe, True)
        clock.stdout.read()
    if failed:
        raise MeasurementError(errors.read_text(errors="replace")[-2000:])
    [left], [ended], [peak] = (values(output.decode(), key) for key in ("left", "ended", "peak"))
    return Stop((ended - left) / 1e6, peak, finished)


def must_stop(lab: Lab, argv: Sequence[str]) -> Stop:
    stop = time_stop(lab, argv)
    if not stop.finished:
        raise MeasurementError(f"members outlived {' '.join(argv)}")
    return stop


@contextmanager
def paused_at_each_line(argv: Sequence[str]) -> Iterator[Iterator[str]]:
    """Runs a program that waits for input after each line that it prints, and gives those lines."""
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True, bufsize=1) as program:

        def lines() -> Iterator[str]:
            assert program.stdin and program.stdout
            while line := program.stdout.readline():
                yield line
                program.stdin.write("\n")
            raise MeasurementError(f"{' '.join(argv)} ended early")

        yield lines()


def private_kib(pid: int) -> int:
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(values(rollup, "Private_Clean:") + values(rollup, "Private_Dirty:"))


def keeper_kib_as_orphans_pass(lab: Lab) -> list[int]:
    """The keeper's private memory after each number of short-lived orphans in `ORPHANS`."""
    script = f'echo $PPID; while read _ && "$0" orphans {ORPHANS.step}; do echo; done'
    with paused_at_each_line([lab.nostray, "run", "sh", "-c", script, lab.forest]) as lines:
        keeper = int(next(lines))
        sizes = [private_kib(keeper)]
        for _ in ORPHANS[1:]:
            next(lines)
            sizes.append(private_kib(keeper))
    return sizes
