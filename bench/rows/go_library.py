"""What the Go library adds to a command. The target is at most twice what `contain` adds."""

import os
from functools import partial
from pathlib import Path
from statistics import median

from lab import REPOSITORY, Lab, output_of, table, values

TRUE = "/bin/true"
BARE, CONTAIN, LIBRARY = "exec.Cmd", "exec.Cmd of nostray contain", "nostray.Guard"


def measure(lab: Lab) -> None:
    host = str(lab.scratch / "go-host")
    build = 'cd "$0" && . ./environment.sh && go build -C ../../bench/go -o "$1"'
    print(output_of(["sh", "-c", build, str(REPOSITORY / "clients/go"), host]), end="")
    if not Path(host).exists():
        return
    environment = {**os.environ, "NOSTRAY_BIN": lab.nostray}

    def milliseconds(*arguments: str) -> float:
        return median(values(output_of([host, *arguments], environment), "took")) / 1e6

    contenders = {
        BARE: partial(milliseconds, "plain", TRUE),
        CONTAIN: partial(milliseconds, "plain", lab.nostray, "contain", "--", TRUE),
        LIBRARY: partial(milliseconds, "guarded", TRUE),
    }
    samples = lab.interleave(contenders, 50)
    table(f"run {TRUE} from Go", "ms", samples, BARE)
    bare = median(samples[BARE])
    added = {name: [each - bare for each in samples[name]] for name in (CONTAIN, LIBRARY)}
    table("added to the bare command", "ms", added, CONTAIN)
