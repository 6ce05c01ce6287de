"""Processes for the projects to leak. Each is recorded by name, and ends itself in the end."""

import os
import socket
import subprocess
import sys
import time
import warnings

LIFETIME = 120
# A Popen that is dropped while its process runs warns, which would fail the test by itself.
_kept = []


def record(name, pid):
    import psutil

    with open(os.path.join(os.environ["STRAYS"], f"{name}@{pid}"), "w") as file:
        file.write(repr(psutil.Process(pid).create_time()))


def recorded(folder):
    for entry in os.listdir(folder):
        name, pid = entry.split("@")
        with open(os.path.join(folder, entry)) as file:
            yield name, int(pid), float(file.read())


def running(folder=None):
    """The recorded processes that are alive, by name, as psutil sees them."""
    import psutil

    alive = {}
    for name, pid, created in recorded(folder or os.environ["STRAYS"]):
        try:
            process = psutil.Process(pid)
            if abs(process.create_time() - created) < 2 and process.status() != "zombie":
                alive[name] = process
        except psutil.NoSuchProcess:
            pass
    return alive


def start(name, *options, env=None):
    # Not the virtual environment's python: on Windows that is a launcher with a child.
    command = [sys._base_executable, "-IS", __file__, name, *options]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=env)
    _kept.append(process)
    with process.stdout:
        record(name, int(process.stdout.readline()))
    return process


def stop(process):
    process.kill()
    process.wait()


def start_daemon(name):
    """Its parent is gone and, where the system lets it, so is its environment."""
    if sys.platform == "linux":
        start(name, "detach", env={}).wait()
    else:
        start(name, "detach").wait()


def start_redis(name, folder):
    log = folder / "redis.log"
    for _ in range(5):  # another program may take the port first
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = placeholder.getsockname()[1]
        log.write_text("")
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        options += ["--logfile", log, "--pidfile", folder / "redis.pid"]
        if sys.platform == "linux":
            subprocess.run(["redis-server", *options, "--daemonize", "yes"], check=True)
        else:
            _kept.append(subprocess.Popen(["redis-server", *options]))
        deadline = time.monotonic() + LIFETIME
        while "aborting" not in (text := log.read_text()) and time.monotonic() < deadline:
            if "Ready to accept" in text:
                record(name, int(text.splitlines()[0].split(":")[0]))
                start(f"{name}-timer", f"shut-down={port}")
                return
            time.sleep(0.01)
    raise RuntimeError(log.read_text())


def idle(ready):
    """The body of a multiprocessing worker."""
    ready.send(os.getpid())
    time.sleep(LIFETIME)


def _live(name, *options):
    if "detach" in options:
        warnings.simplefilter("ignore")
        subprocess.Popen([sys.executable, "-IS", __file__, name], start_new_session=True)
        return
    if "parent" in options:
        _kept.append(subprocess.Popen([sys.executable, "-IS", __file__, name]))
        time.sleep(LIFETIME)
        return
    if "stubborn" in options:
        import signal

        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Redis cannot end itself, so this process does that for it.
    ports = [int(option.split("=")[1]) for option in options if option.startswith("shut-down=")]
    servers = [socket.create_connection(("127.0.0.1", port)) for port in ports]
    print(os.getpid(), flush=True)
    time.sleep(LIFETIME)
    for server in servers:
        server.sendall(b"SHUTDOWN NOSAVE\r\n")


if __name__ == "__main__":
    _live(*sys.argv[1:])
