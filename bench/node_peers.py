"""Prepares the programs in node/."""

import shutil

from lab import REPOSITORY, output_of

FOLDER = REPOSITORY / "bench/node"
MISSING = "execa needs Node 22 or later, which is not installed"


def prepare() -> bool:
    """Installs the peers and compiles the Node library. Returns False if Node is too old."""
    if not shutil.which("node") or int(output_of(["node", "-v"])[1:].split(".")[0]) < 22:
        return False
    # The client's script installs the packages of whichever folder it is sourced from.
    script = 'cd "$1"; . "$0/setup.sh"; cd "$0"; . ./setup.sh; tsc'
    output_of(["sh", "-ec", script, str(REPOSITORY / "clients/node"), str(FOLDER)])
    return True
