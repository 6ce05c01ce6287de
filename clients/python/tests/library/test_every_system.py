"""Each interface once, without fork, signals or sh, so that Windows runs these tests too."""

import asyncio
import subprocess
import sys
import threading

import pytest
from trees import PATIENCE, PIPE, Case, python

import nostray

LISTEN = """
import json, os, socket, sys, time
server = socket.create_server(("127.0.0.1", 0))
print(json.dumps({"port": server.getsockname()[1], "pids": [int(sys.argv[1]), os.getpid()]}))
sys.stdout.flush()
deadline = time.monotonic() + 60
while time.monotonic() < deadline and os.path.exists(os.environ["CASE_LEASE"]):
    time.sleep(0.2)
"""
START = """
import os, subprocess, sys
command = [sys.executable, "-c", sys.argv[1], str(os.getpid())]
server = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
os.write(1, server.stdout.readline())
sys.exit(3 if "--exit" in sys.argv else server.wait())
"""
SERVER = python(START, LISTEN)


def test_run():
    done = nostray.run([*SERVER, "--exit"], capture_output=True, settle=0)
    Case(done.stdout).assert_gone()
    assert (done.returncode, done.outcome.ended_by) == (3, "exit")


def test_words_and_input_arrive_unchanged():
    words = ["", "a b", 'a"b', "\\", "%PATH%", "é"]
    command = python("import sys; print(ascii([*sys.argv[1:], input()]))", *words)
    done = nostray.run(command, input="hi", stdout=PIPE, text=True)
    assert done.stdout == ascii([*words, "hi"]) + "\n"


def test_a_shell():
    done = nostray.run("echo hi&& exit 3", shell=True, stdout=PIPE, text=True)
    assert (done.returncode, done.stdout) == (3, "hi\n")


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has command lines")
def test_a_command_line():
    assert nostray.run(f'"{sys.executable}" -c "raise SystemExit(3)"').returncode == 3
    line = f'"{sys.executable}" -c "print(\'a & b\')" && echo "hi"'
    done = nostray.run(line, shell=True, stdout=PIPE, text=True)
    assert done.stdout == 'a & b\n"hi"\n'


def test_a_missing_program():
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        nostray.run(["no-such-program"])


def test_stop():
    with nostray.Popen(SERVER, stdout=PIPE, grace=0.1) as process:
        case = Case(process.stdout.readline())
        assert {process.pid, *case.pids} <= {each.pid for each in process.processes()}
        assert process.stop().ended_by == "stop"
        case.assert_gone()


def test_timeout():
    # On a busy machine the time may run out before the tree is complete.
    for timeout in (1, 5, PATIENCE):
        with pytest.raises(subprocess.TimeoutExpired) as caught:
            nostray.run(SERVER, stdout=PIPE, timeout=timeout, grace=0.1)
        if caught.value.stdout:
            break
    Case(caught.value.stdout).assert_gone()


def test_cancellation():
    async def main():
        process = await nostray.create_subprocess_exec(*SERVER, stdout=PIPE, grace=0.1)
        case = Case(await process.stdout.readline())
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(process.communicate(), 0.01)
        case.assert_gone()

    asyncio.run(main())


def test_death_of_the_host():
    source = "import nostray, sys; nostray.run(sys.argv[1:], grace=0.1)"
    with subprocess.Popen(python(source, *SERVER), stdout=PIPE) as host:
        case = Case(host.stdout.readline())
        host.kill()
    case.await_gone()


def test_wrap():
    threads = threading.active_count()
    argv, tree = nostray.wrap(SERVER, grace=0.1)
    with subprocess.Popen(argv, stdout=PIPE) as guard, tree:
        case = Case(guard.stdout.readline())
        tree.close(hang_up_wait=0.1)
        case.assert_gone()
    assert threading.active_count() <= threads


def test_hold():
    with nostray.Popen([*SERVER, "--exit"], stdout=PIPE, hold=True, grace=0.1) as process:
        case = Case(process.stdout.readline())
        assert process.wait() == 3
        assert case.survivors() == case.pids[1:]
    case.assert_gone()


def test_detach():
    with nostray.Popen(SERVER, stdout=PIPE) as process:
        case = Case(process.stdout.readline())
        process.detach()
    assert case.survivors() == case.pids
