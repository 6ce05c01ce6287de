"""Everything that differs between systems."""

from __future__ import annotations

import io
import os
import signal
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
    # Imported by name, so that suites that patch or forbid sockets do not affect it.
    from _socket import AF_UNIX, SOCK_STREAM, socket

    def connect(address: str) -> io.FileIO:
        stream = socket(AF_UNIX, SOCK_STREAM)
        try:
            stream.settimeout(None)  # whatever socket.setdefaulttimeout() said
            stream.connect("\0" + address[1:] if address.startswith("@") else address)
            return io.FileIO(stream.detach(), "r+")
        finally:
            stream.close()

    def become_guard(binary: str, command: list[str], environment: dict[str, str]) -> NoReturn:
        # Python ignores these at start-up, and exec would pass that on.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(binary, [binary, "run", "--", *command], environment)
