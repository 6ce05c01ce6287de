"""What the Python library adds to a command. The target is at most twice what `contain` adds."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from lab import REPOSITORY, Lab, table

TRUE = "/bin/true"
BARE, CONTAIN, LIBRARY = "subprocess.run", "subprocess.run of nostray contain", "nostray.run"


def milliseconds(run: Callable[..., object], argv: list[str]) -> float:
    times = []
    for _ in range(20):
        begun = time.perf_counter()
        run(argv, check=True)
        times.append(time.perf_counter() - begun)
    return median(times) * 1000


def measure(lab: Lab) -> None:
    sys.path.insert(0, str(REPOSITORY / "clients/python/src"))
    import nostray

    contenders = {
        BARE: partial(milliseconds, subprocess.run, [TRUE]),
        CONTAIN: partial(milliseconds, subprocess.run, [lab.nostray, "contain", "--", TRUE]),
        LIBRARY: partial(milliseconds, partial(nostray.run, binary=lab.nostray), [TRUE]),
    }
    samples = lab.interleave(contenders, 50)
    table(f"run {TRUE} from Python", "ms", samples, BARE)
    bare = median(samples[BARE])
    added = {name: [each - bare for each in samples[name]] for name in (CONTAIN, LIBRARY)}
    table("added to the bare command", "ms", added, CONTAIN)
