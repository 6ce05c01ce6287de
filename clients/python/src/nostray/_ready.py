"""The wait for a server. The guard says who listens; the waiting and the HTTP are done here."""

from __future__ import annotations

import contextlib
import re
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from ._options import milliseconds
from ._outcome import NotReadyError

DEFAULT_TIMEOUT = 60.0
_INTERVAL = 0.05
# Windows takes two seconds to refuse a connection, which would delay the try at the other address.
_CONNECT_WITHIN = 0.5
# The last health check gets this long, however little of the wait is left.
_SHORTEST_CHECK = 1.0


class ReadyWait:
    def __init__(self, port: int, path: str | None, timeout: float, forwarded: bool) -> None:
        if not isinstance(port, int) or not 0 < port < 1 << 16:
            raise ValueError(f"port must be a number from 1 to 65535, not {port!r}")
        if path is not None and not re.fullmatch("/[!-~]*", path):
            raise ValueError(f"path must begin with /, and have only ASCII and no spaces: {path!r}")
        milliseconds("timeout", timeout)
        self._port, self._path, self._timeout = port, path, timeout
        self._forwarded = forwarded
        self._deadline = time.monotonic() + timeout
        self.cancelled = threading.Event()

    def run(self, ask: Callable[[dict[str, object]], dict[str, Any] | None]) -> None:
        """`ask` sends the guard a `ready` with these keys, and gives None after the end."""

        def look() -> tuple[str, str]:
            answer = ask({"port": self._port, "forwarded": self._forwarded})
            if answer is None:
                return "ended", f"the command ended before port {self._port} was ready"
            return answer["readiness"]["state"], answer["readiness"]["message"]

        while not self.cancelled.is_set():
            state, message = look()
            if state == "ready" and self._path is not None:
                status = self._status("127.0.0.1") or self._status("::1")
                # A redirect passes and is not followed, since it could lead to another server.
                if status and 200 <= status < 400:
                    # A stranger that took the port after the first look may be who has answered.
                    state, message = look()
                else:
                    got = f"the status {status}" if status else "no HTTP answer"
                    state, message = "waiting", f"the health check on port {self._port} got {got}"
            if state == "ready":
                return
            if state != "waiting":
                raise NotReadyError(message, state)
            if time.monotonic() >= self._deadline:
                raise NotReadyError(f"after {self._timeout:g}s, {message}", "timeout")
            time.sleep(_INTERVAL)

    def _status(self, host: str) -> int | None:
        """This is a plain socket because tests often intercept `http.client`."""
        headers = f"Host: localhost:{self._port}\r\nAccept: */*\r\nConnection: close\r\n"
        deadline = max(self._deadline, time.monotonic() + _SHORTEST_CHECK)
        response = b""
        with (
            contextlib.suppress(OSError),
            socket.create_connection((host, self._port), _CONNECT_WITHIN) as server,
        ):
            server.sendall(f"GET {self._path} HTTP/1.1\r\n{headers}\r\n".encode())
            while len(response) < len("HTTP/1.1 200") and time.monotonic() < deadline:
                with contextlib.suppress(socket.timeout):
                    if self.cancelled.is_set() or not (received := server.recv(1 << 16)):
                        break
                    response += received
        status = re.match(rb"HTTP/1\.\d (\d{3})", response)
        return int(status[1]) if status else None
