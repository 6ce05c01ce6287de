"""What wrapping a command costs.

The targets are 1.0 times GNU timeout for the static `contain`, 1.1 times for the static `run`, and
1.25 times for either as `cargo install` builds it.
"""

from functools import partial

from lab import Lab, MeasurementError, installed, table
from trees import BUN

TRUE = "/bin/true"


def measure(lab: Lab) -> None:
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--die-with-parent"]
    commands = installed(
        {
            "bare": [TRUE],
            "nostray contain, static": [lab.nostray, "contain", "--", TRUE],
            "nostray run, static": [lab.nostray, "run", "--", TRUE],
            "nostray contain, cargo install": [lab.dynamic_nostray, "contain", "--", TRUE],
            "nostray run, cargo install": [lab.dynamic_nostray, "run", "--", TRUE],
            "tini -s": ["tini", "-s", "--", TRUE],
            "catatonit": ["catatonit", "--", TRUE],
            "dumb-init": ["dumb-init", TRUE],
            "GNU timeout": ["timeout", "1h", TRUE],
            "bubblewrap": [*sandbox, TRUE],
            "processkit-cli": [*lab.processkit, TRUE],
            "bun --no-orphans": [*BUN, "true"],
        }
    )
    for name in list(commands):
        try:
            lab.milliseconds(commands[name])
        except MeasurementError:
            if name.startswith("nostray"):
                raise
            print(f"({name} does not run here)")
            del commands[name]
    contenders = {name: partial(lab.milliseconds, argv) for name, argv in commands.items()}
    baseline = "GNU timeout" if "GNU timeout" in commands else "bare"
    table(f"wrap {TRUE}", "ms", lab.interleave(contenders, 50), baseline)
