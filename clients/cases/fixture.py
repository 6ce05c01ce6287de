"""A small process tree in which one process listens on a port. README.md describes its use."""

import json
import os
import signal
import socket
import sys
import time

LIFETIME_SECONDS = 60
MODES = ("plain", "wrapped", "setsid", "daemon", "ignores-term", "holds-pipe")


def listen() -> socket.socket:
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen()
    return server


def linger() -> None:
    """Waits to be stopped. A parent's death must not end this wait, as that would hide a leak."""
    lease = os.environ.get("CASE_LEASE")
    deadline = time.monotonic() + LIFETIME_SECONDS
    while time.monotonic() < deadline and (lease is None or os.path.exists(lease)):
        time.sleep(0.2)


def fork_server(mode: str, server: socket.socket) -> int:
    """Moves the listening socket to a descendant, and returns its pid once it is set up."""
    reader, writer = os.pipe()
    child = os.fork()
    is_orphaned = mode in ("daemon", "holds-pipe")
    if child == 0:
        if mode in ("setsid", "daemon"):
            os.setsid()
        if is_orphaned and os.fork() != 0:
            os._exit(0)
        if mode == "holds-pipe":
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
        else:
            null = os.open(os.devnull, os.O_RDWR)
            for descriptor in 0, 1, 2:
                os.dup2(null, descriptor)
        os.write(writer, str(os.getpid()).encode())
        linger()
        os._exit(0)
    os.close(writer)
    server.close()
    if is_orphaned:
        os.waitpid(child, 0)
    return int(os.read(reader, 32))


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in MODES or sys.argv[2:] not in ([], ["--exit"]):
        sys.exit(f"usage: fixture.py {'|'.join(MODES)} [--exit]")
    mode = sys.argv[1]
    server = listen()
    port = server.getsockname()[1]
    pids = [os.getpid()]
    if mode == "wrapped":
        pids.insert(0, os.getppid())
    elif mode == "ignores-term":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    elif mode != "plain":
        pids.append(fork_server(mode, server))
    os.write(1, json.dumps({"port": port, "pids": pids}).encode() + b"\n")
    if "--exit" not in sys.argv:
        linger()


if __name__ == "__main__":
    main()
