"""The share of a core that a keeper spends on polling a tree of 100 processes."""

import time
from functools import partial
from pathlib import Path

from lab import Lab, table
from trees import paused_at_each_line

SECONDS = 10
TREE = "for _ in $(seq 99); do sleep 600 & done; echo $PPID; read _; true"
LIMITS = {
    "--max-processes": ["--max-processes=1000"],
    "--max-memory": ["--max-memory=8G"],
    "all three": ["--max-processes=1000", "--max-memory=8G", "--idle-timeout=1h"],
    "no limit": [],
}


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def percent_of_a_core(lab: Lab, limits: list[str]) -> float:
    guard = ["env", "NOSTRAY_WITHOUT=cgroup", lab.nostray, "contain", "--settle=0", *limits]
    with paused_at_each_line([*guard, "--", "sh", "-c", TREE]) as lines:
        keeper = int(next(lines))
        before = cpu_seconds(keeper)
        time.sleep(SECONDS)
        return 100 * (cpu_seconds(keeper) - before) / SECONDS


def measure(lab: Lab) -> None:
    contenders = {name: partial(percent_of_a_core, lab, it) for name, it in LIMITS.items()}
    table("polling 100 processes", "% of a core", lab.interleave(contenders, 3), "all three")
