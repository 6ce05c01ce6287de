"""An idle keeper. The targets are under 512 KiB of private memory, and no wake-ups."""

import time
from functools import partial
from pathlib import Path

from lab import Lab, table, values
from trees import paused_at_each_line, private_kib

CONTAIN = "nostray contain"
SECONDS_TO_START, SECONDS_IDLE = 0.2, 2


def times_run(pid: int) -> int:
    """How often the threads of a process have left a processor."""
    status = "".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(sum(values(status, f"{it}_ctxt_switches:")) for it in ("voluntary", "nonvoluntary"))


def kib_and_wakeups(owner: list[str]) -> tuple[int, int]:
    """The wake-ups include those of the keeper's parent, which is the command or the host."""
    with paused_at_each_line([*owner, "sh", "-c", "echo $PPID; read _; true"]) as lines:
        keeper = int(next(lines))
        both = [keeper, *values(Path(f"/proc/{keeper}/status").read_text(), "PPid:")]
        time.sleep(SECONDS_TO_START)
        before = sum(map(times_run, both))
        time.sleep(SECONDS_IDLE)
        return private_kib(keeper), sum(map(times_run, both)) - before


def measure(lab: Lab) -> None:
    owners = {
        CONTAIN: [lab.nostray, "contain", "--"],
        "nostray run": [lab.nostray, "run", "--"],
        "nostray run, cargo install": [lab.dynamic_nostray, "run", "--"],
        "library, small host": [lab.host, "0", "own"],
        "library, 1 GiB host": [lab.host, "1024", "own"],
    }
    samples = lab.interleave({name: partial(kib_and_wakeups, it) for name, it in owners.items()}, 3)
    sizes = {name: [kib for kib, _ in runs] for name, runs in samples.items()}
    table("an idle keeper's private memory", "KiB", sizes, CONTAIN)
    print(f"\nthe most wake-ups in {SECONDS_IDLE} idle seconds")
    for name, runs in samples.items():
        print(f"  {name}: {max(wakeups for _, wakeups in runs)}")
