"""Lets the guard ask for this process's stack when the run times out. See docs/protocol.md."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys


def offer() -> None:
    """Do nothing unless the guard has a time limit.

    faulthandler's handler is written in C, so it answers even while another thread holds the
    interpreter's lock. It needs no thread of its own, which would make a `fork` unsafe.
    """
    folder = os.environ.get("NOSTRAY_STACKS")
    if sys.platform != "win32" and folder:
        # Tests have little use for either signal. macOS has no real-time signals.
        last = getattr(signal, "SIGRTMAX", None)
        number = int(last - 2 if last else signal.Signals["SIGINFO"])
        # The file exists already if a test runs pytest in this same process.
        with contextlib.suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            path = os.path.join(folder, f"{os.getpid()}.{number}")
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            faulthandler.register(number, file, all_threads=True)
