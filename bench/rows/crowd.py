"""The same work, with and without 3,000 unrelated processes on the machine."""

from collections.abc import Callable
from functools import partial

from lab import Lab, table
from trees import must_stop, paused_at_each_line, stoppers

CROWD = 3000


def in_a_crowd(lab: Lab, work: Callable[[], float]) -> float:
    with paused_at_each_line([lab.forest, "crowd", str(CROWD)]) as lines:
        next(lines)
        return work()


def stop_milliseconds(lab: Lab, argv: list[str]) -> float:
    return must_stop(lab, argv).milliseconds


def measure(lab: Lab) -> None:
    wrap = [lab.nostray, "run", "--", "/bin/true"]
    works = {"nostray: wrap /bin/true": partial(lab.milliseconds, wrap, 100)}
    for name, argv in stoppers(lab, "wide", 1000).items():
        works[f"{name}: stop 1,000"] = partial(stop_milliseconds, lab, argv)
    for title, work in works.items():
        contenders = {"alone": work, f"among {CROWD:,} others": partial(in_a_crowd, lab, work)}
        table(title, "ms", lab.interleave(contenders, 11), "alone")
