"""The keeper's memory while a run orphans short-lived processes."""

from lab import Lab, table
from trees import paused_at_each_line, private_kib

STEP = 5000
TOTALS = range(STEP, 20_000 + 1, STEP)


def measure(lab: Lab) -> None:
    script = f'echo $PPID; while read _ && "$0" orphans {STEP}; do echo; done'
    names = [f"after {total:,}" for total in TOTALS]
    samples: dict[str, list[float]] = {name: [] for name in ["at the start", *names]}
    for _ in range(lab.rounds(3)):
        with paused_at_each_line([lab.nostray, "run", "sh", "-c", script, lab.forest]) as lines:
            keeper = int(next(lines))
            samples["at the start"].append(private_kib(keeper))
            for name in names:
                next(lines)
                samples[name].append(private_kib(keeper))
    table("the keeper's private memory as orphans come and go", "KiB", samples, names[0])
