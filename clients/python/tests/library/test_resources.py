"""Many trees leave nothing behind in the host, and a dying host leaves no tree."""

import asyncio
import gc
import os
import select
import signal
import subprocess
import tempfile
import threading

import psutil
import pytest
from trees import PATIENCE, PIPE, python, unix_only, wait_until

import nostray

pytestmark = unix_only


@pytest.fixture
def nothing_left(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)

    def resources():
        host = psutil.Process()
        threads = {each for each in threading.enumerate() if not each.name.startswith("asyncio")}
        return host.num_fds(), threads, host.children(), list(folder.iterdir())

    gc.collect()
    before = resources()
    yield
    assert resources() == before


def test_a_thousand_in_turn(nothing_left):
    for turn in range(1000):
        if turn % 10:
            nostray.run(["true"], capture_output=True, check=True)
        else:
            argv, tree = nostray.wrap(["true"])
            subprocess.run(argv, check=True)
            assert tree.wait() == 0


def test_a_hundred_at_once(nothing_left):
    processes = [nostray.Popen(["sleep", "60"]) for _ in range(100)]
    assert [process.stop().returncode for process in processes] == [-signal.SIGTERM] * 100


def test_a_hundred_at_once_in_asyncio(nothing_left):
    async def main():
        starts = (nostray.create_subprocess_exec("sleep", "60", stdout=PIPE) for _ in range(100))
        stops = (process.stop() for process in await asyncio.gather(*starts))
        return [outcome.returncode for outcome in await asyncio.gather(*stops)]

    assert asyncio.run(main()) == [-signal.SIGTERM] * 100


def test_failed_starts(nothing_left):
    for keywords in ({}, {"cwd": "/no/such/folder"}, {"close_fds": False}):
        with pytest.raises(FileNotFoundError):
            nostray.run(["no-such-program"], capture_output=True, **keywords)


def test_a_dropped_popen_is_reaped(nothing_left):
    before = set(threading.enumerate())
    nostray.Popen(["true"])
    wait_until(lambda: set(threading.enumerate()) == before)


def test_the_host_dies_just_after_the_spawn():
    # Each fork is a host. They die at moments from before the guard runs to after the command does.
    source = """
import nostray, os, subprocess, time
nostray.Popen, nostray.wrap
for turn in range(40):
    if os.fork() == 0:
        if turn % 2:
            nostray.Popen(["sleep", "60"])
        else:
            subprocess.Popen(nostray.wrap(["sleep", "60"])[0])
            time.sleep(turn / 4000)
        os.kill(os.getpid(), 9)
    assert os.wait()[1] == 9
"""
    with subprocess.Popen(python(source), stdout=PIPE) as hosts:
        assert hosts.wait() == 0
        # A survivor would hold this pipe open.
        assert select.select([hosts.stdout], [], [], PATIENCE)[0]
        assert os.read(hosts.stdout.fileno(), 1) == b""
