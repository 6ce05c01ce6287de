"""Closing 100 idle shells, beside killing and reaping their known pids."""

import os
import pty
import signal
import time

from lab import Lab, installed, output_of, table, values

SHELLS = 100
FLOOR = "kill and reap the known pids"
ENVIRONMENT = {"PS1": "$", "TERM": "dumb", "HISTFILE": ""}


def kill_and_reap(shell: list[str]) -> float:
    """The terminals are closed after the clock stops, though a close has to pay for that."""
    masters = {}
    try:
        for _ in range(SHELLS):
            pid, master = pty.fork()
            if pid == 0:
                os.execve(shell[0], shell, ENVIRONMENT)
            masters[pid] = master
            while b"$" not in os.read(master, 4096):
                pass
        start = time.perf_counter()
        for pid in masters:
            os.kill(pid, signal.SIGKILL)
        for pid in masters:
            os.waitpid(pid, 0)
        return (time.perf_counter() - start) * 1000
    finally:
        for master in masters.values():
            os.close(master)


def measure(lab: Lab) -> None:
    shell = installed({"bash": ["bash", "--norc", "-i"]}).get("bash")
    if shell is None:
        return
    program = lab.build("shells")

    def close_all(how: str) -> float:
        output = output_of([program, str(SHELLS), how, *shell], ENVIRONMENT)
        return values(output, "took")[0] / 1e6

    contenders = {
        FLOOR: lambda: kill_and_reap(shell),
        "close_all, immediate": lambda: close_all("immediate"),
        "close_all, graceful": lambda: close_all("graceful"),
    }
    table(f"closing {SHELLS} idle shells", "ms", lab.interleave(contenders, 11), FLOOR)
