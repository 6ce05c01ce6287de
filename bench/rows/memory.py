"""The private memory of an idle keeper."""

from functools import partial

from lab import Lab, table
from trees import paused_at_each_line, private_kib


def keeper_kib(owner: list[str]) -> int:
    with paused_at_each_line([*owner, "sh", "-c", "echo $PPID; read _; true"]) as lines:
        return private_kib(int(next(lines)))


def measure(lab: Lab) -> None:
    owners = {
        "nostray run": [lab.nostray, "run", "--"],
        "library, small host": [lab.host, "0", "own"],
        "library, 1 GiB host": [lab.host, "1024", "own"],
    }
    samples = lab.interleave({name: partial(keeper_kib, argv) for name, argv in owners.items()}, 5)
    table("a keeper's private memory", "KiB", samples, "nostray run")
