"""Finding a port and listing guards among 3,000 processes, and what a run pays for being findable.

The targets: `ps :PORT` is no slower than `lsof -i :PORT`, `ps` with 100 guards takes at most twice
as long as that, and an unnamed run pays at most 5%. It all runs in PID and network namespaces of
its own, whose end stops the guards.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from lab import REPOSITORY, Lab, MeasurementError, installed, output_of, table
from trees import paused_at_each_line

CROWD = 3000
GUARDS = 100
ROUNDS = 9
FIRST_PORT = 3000
STATE = "NOSTRAY_STATE_DIR"
LSOF = "lsof -i :PORT"
SERVER = (
    "import signal, socket, sys; s = socket.create_server(('', int(sys.argv[1]))); signal.pause()"
)


def start_servers(lab: Lab, count: int) -> None:
    """Returns when `nostray ps` shows each under its guard, with its port."""
    for port in range(FIRST_PORT, FIRST_PORT + count):
        start = [lab.nostray, "start", "--owner", "none", "--name", f"server-{port}", "--"]
        output_of([*start, sys.executable, "-S", "-c", SERVER, str(port)])
    for _ in range(300):
        guards = json.loads(output_of([lab.nostray, "ps", "--json"]))["guards"]
        if sum(bool(guard["ports"]) for guard in guards) == count:
            return
        time.sleep(0.1)
    raise MeasurementError("the servers did not all listen")


def compare_queries(lab: Lab, guards: int) -> None:
    start_servers(lab, guards)
    port = f":{FIRST_PORT}"
    commands = installed(
        {
            # The options keep lsof from looking up the names of hosts and ports.
            LSOF: ["lsof", "-n", "-P", "-i", port],
            "nostray ps :PORT": [lab.nostray, "ps", port],
            f"nostray ps, {guards} guards": [lab.nostray, "ps"],
            "nostray strays": [lab.nostray, "strays"],
        }
    )
    contenders = {name: partial(lab.milliseconds, argv, 3) for name, argv in commands.items()}
    table("answer a question", "ms", lab.interleave(contenders, ROUNDS), next(iter(commands)))


def compare_runs(lab: Lab) -> None:
    def wrap(state: Path) -> float:
        os.environ[STATE] = str(state)
        return lab.milliseconds([lab.nostray, "run", "--", "/bin/true"], 100)

    unlisted = "with nowhere to write its record"
    contenders = {unlisted: partial(wrap, Path(os.devnull)), "findable": partial(wrap, lab.scratch)}
    table("an unnamed run of /bin/true", "ms", lab.interleave(contenders, ROUNDS), unlisted)


def measure_inside(lab: Lab, crowd: int, guards: int) -> None:
    print(f"\namong {crowd:,} other processes:")
    with paused_at_each_line([lab.forest, "crowd", str(crowd)]) as lines:
        next(lines)
        compare_runs(lab)
        os.environ[STATE] = str(lab.scratch)
        compare_queries(lab, guards)


def measure(lab: Lab) -> None:
    arguments = [lab.scratch, lab.nostray, lab.forest, lab.rounds(ROUNDS), CROWD, GUARDS]
    inside = [REPOSITORY / "scripts/isolated", sys.executable, "-m", __name__, *arguments]
    sys.stdout.flush()
    if subprocess.run(list(map(str, inside)), cwd=REPOSITORY / "bench", check=False).returncode:
        raise MeasurementError("it failed in its namespaces")


def main() -> None:
    scratch, nostray, forest, rounds, crowd, guards = sys.argv[1:]
    lab = Lab(Path(scratch), int(rounds))
    lab.nostray, lab.forest = nostray, forest
    measure_inside(lab, int(crowd), int(guards))


if __name__ == "__main__":
    main()
