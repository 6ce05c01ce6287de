"""A peer: starts a command, and stops its tree the usual way with psutil once a line is typed."""

import contextlib
import sys

import psutil

GRACE_SECONDS = 0.5

if __name__ == "__main__":
    command = psutil.Popen(sys.argv[1:])
    sys.stdin.readline()
    members = [*command.children(recursive=True), command]
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.terminate()
    for member in psutil.wait_procs(members, timeout=GRACE_SECONDS)[1]:
        member.kill()
