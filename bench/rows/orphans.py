"""The keeper's memory while a run orphans short-lived processes."""

from lab import Lab, table
from trees import ORPHANS, keeper_kib_as_orphans_pass


def measure(lab: Lab) -> None:
    names = ["at the start", *(f"after {total:,}" for total in ORPHANS[1:])]
    runs = [keeper_kib_as_orphans_pass(lab) for _ in range(lab.rounds(3))]
    samples = {name: [run[step] for run in runs] for step, name in enumerate(names)}
    table("the keeper's private memory as orphans come and go", "KiB", samples, names[0])
