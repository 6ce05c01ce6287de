"""The same work, with and without 3,000 unrelated processes on the machine."""

from collections.abc import Callable
from functools import partial

from lab import Lab, table
from trees import ORPHANS, keeper_kib_as_orphans_pass, must_stop, paused_at_each_line, stoppers

CROWD = 3000


def in_a_crowd(lab: Lab, work: Callable[[], float]) -> float:
    with paused_at_each_line([lab.forest, "crowd", str(CROWD)]) as lines:
        next(lines)
        return work()


def stop_milliseconds(lab: Lab, argv: list[str]) -> float:
    return must_stop(lab, argv).milliseconds


def compare(lab: Lab, title: str, unit: str, work: Callable[[], float], rounds: int) -> None:
    contenders = {"alone": work, f"among {CROWD:,} others": lambda: in_a_crowd(lab, work)}
    table(title, unit, lab.interleave(contenders, rounds), "alone")


def measure(lab: Lab) -> None:
    wrap = partial(lab.milliseconds, [lab.nostray, "run", "--", "/bin/true"], 100)
    compare(lab, "nostray: wrap /bin/true", "ms", wrap, 15)
    for count, rounds in (1000, 15), (10_000, 5):
        for shape in "wide", "deep":
            for name, argv in stoppers(lab, shape, count).items():
                stop = partial(stop_milliseconds, lab, argv)
                compare(lab, f"{name}: stop {count:,}, {shape}", "ms", stop, rounds)
    title = f"the keeper's private memory after {ORPHANS[-1]:,} orphans"
    compare(lab, title, "KiB", lambda: keeper_kib_as_orphans_pass(lab)[-1], 3)
