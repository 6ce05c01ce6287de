"""Everything that differs between systems."""

from __future__ import annotations

import io
import os
import signal
import socket
import subprocess
import sys
import time
from typing import NoReturn

if sys.platform == "win32":
    _PIPE_BUSY_SECONDS = 10

    def connect(address: str) -> io.FileIO:
        deadline = time.monotonic() + _PIPE_BUSY_SECONDS
        while True:
            try:
                return io.FileIO(address, "r+")
            except (FileNotFoundError, PermissionError):
                raise
            except OSError:
                # Another worker took the listening instance, and the keeper is making the next.
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def become_guard(binary: str, command: list[str], environment: dict[str, str]) -> NoReturn:
        # Windows has no exec. The console sends Ctrl-C to the real run too, so only wait for it.
        signal.signal(signal.SIGINT, lambda *_: None)
        guard = [binary, "run", "--owner", str(os.getpid()), "--", *command]
        sys.exit(subprocess.call(guard, env=environment))

else:

    def connect(address: str) -> io.FileIO:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as stream:
            stream.settimeout(None)  # whatever socket.setdefaulttimeout() said
            stream.connect("\0" + address[1:] if address.startswith("@") else address)
            # Use a plain file from here on, so that suites that patch or forbid sockets do not
            # affect it.
            descriptor = stream.detach()
        # gevent's sockets are non-blocking underneath.
        os.set_blocking(descriptor, True)
        return io.FileIO(descriptor, "r+")

    def become_guard(binary: str, command: list[str], environment: dict[str, str]) -> NoReturn:
        # Python ignores these at start-up, and exec would pass that on.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(binary, [binary, "run", "--", *command], environment)
