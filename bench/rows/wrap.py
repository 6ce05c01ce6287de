"""What wrapping a command costs. The target is at most 1.10 times GNU timeout."""

from functools import partial

from lab import Lab, MeasurementError, installed, table

TRUE = "/bin/true"


def measure(lab: Lab) -> None:
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--die-with-parent"]
    commands = installed(
        {
            "bare": [TRUE],
            "nostray": [lab.nostray, "run", "--", TRUE],
            "tini -s": ["tini", "-s", "--", TRUE],
            "catatonit": ["catatonit", "--", TRUE],
            "dumb-init": ["dumb-init", TRUE],
            "GNU timeout": ["timeout", "1h", TRUE],
            "bubblewrap": [*sandbox, TRUE],
            "processkit-cli": [*lab.processkit, TRUE],
        }
    )
    for name in list(commands):
        try:
            lab.milliseconds(commands[name])
        except MeasurementError:
            if name == "nostray":
                raise
            print(f"({name} does not run here)")
            del commands[name]
    contenders = {name: partial(lab.milliseconds, argv) for name, argv in commands.items()}
    baseline = "GNU timeout" if "GNU timeout" in commands else "bare"
    table(f"wrap {TRUE}", "ms", lab.interleave(contenders, 50), baseline)
