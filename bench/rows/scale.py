"""The cost for each process at 10,000, against that at 1,000."""

from functools import partial

from lab import Lab, table
from trees import FLOOR, must_stop, stoppers

COUNTS = (1000, 10_000)


def measure(lab: Lab) -> None:
    for shape in "wide", "deep":
        commands = {count: stoppers(lab, shape, count) for count in COUNTS}
        names = list(commands[COUNTS[0]])
        contenders = {
            f"{name} {count}": partial(must_stop, lab, commands[count][name])
            for name in names
            for count in COUNTS
        }
        samples = lab.interleave(contenders, 3)
        for name in names:
            stops = {count: samples[f"{name} {count}"] for count in COUNTS}
            times = {f"{n:,}": [1e3 * stop.milliseconds / n for stop in stops[n]] for n in COUNTS}
            table(f"{name}: time for each process, {shape}", "us", times, f"{COUNTS[0]:,}")
            if name != FLOOR:
                peaks = {f"{n:,}": [stop.peak_kib / n for stop in stops[n]] for n in COUNTS}
                table(f"{name}: peak memory for each, {shape}", "KiB", peaks, f"{COUNTS[0]:,}")
