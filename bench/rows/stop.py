"""Stopping 1,000 detached processes, beside the floor and the peers.

The targets for `contain` are 1.5 times the floor for a wide tree, and less than every peer for a
deep one. With every leak named, it is 2.9 times. A kill with a cgroup, whose target is 1.2 times,
is not measured: nostray uses one only under a limit, in a cgroup that is delegated to it alone.
"""

from functools import partial

from lab import Lab, table
from trees import CONTAIN, FLOOR, NO_SETTLE, must_stop, peers, stoppers, time_stop

COUNT = 1000
TOGETHER = "--stop-order=together"
INFORMED = "the same, after reading children and command lines"
NAMING = "the same, after reading all that a report needs"


def measure(lab: Lab) -> None:
    for shape in "wide", "deep":
        ours, theirs = stoppers(lab, shape, COUNT), peers(lab, shape, COUNT)
        root = [lab.forest, shape, str(COUNT)]
        ours[f"{CONTAIN} {TOGETHER}"] = [lab.nostray, "contain", *NO_SETTLE, TOGETHER, "--", *root]
        ours[INFORMED] = [lab.forest, "informed-floor", shape, str(COUNT)]
        ours[NAMING] = [lab.forest, "naming-floor", shape, str(COUNT)]
        contenders = {name: partial(must_stop, lab, argv) for name, argv in ours.items()}
        contenders |= {name: partial(time_stop, lab, argv) for name, argv in theirs.items()}
        samples = {}
        for name, stops in lab.interleave(contenders, 15).items():
            caveat = "" if all(stop.finished for stop in stops) else " (left members running)"
            samples[name + caveat] = [stop.milliseconds for stop in stops]
        table(f"stop {COUNT:,} detached processes, {shape}", "ms", samples, FLOOR)
