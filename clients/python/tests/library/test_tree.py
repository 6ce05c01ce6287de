"""What the library adds to `subprocess`, and how it fails."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from trees import CASES, PATIENCE, PIPE, Case, is_running, python, unix_only, wait_until

import nostray
from nostray import _control

pytestmark = unix_only


def test_leaving_the_block_stops_the_tree():
    with pytest.raises(ZeroDivisionError), nostray.Popen(CASES["a daemon"], stdout=PIPE) as process:
        case = Case(process.stdout.readline())
        raise ZeroDivisionError
    case.assert_gone()
    assert process.stdout.closed


def test_eof_wait_closes_the_input_first():
    with nostray.Popen("cat; echo saved", shell=True, stdin=PIPE, stdout=PIPE) as process:
        assert process.stop(eof_wait=20).returncode == 0
        assert process.stdout.read() == b"saved\n"


def test_the_eof_wait_option_applies_to_a_stop_and_not_to_a_kill():
    command = "cat; sleep 0.1; echo saved"
    with nostray.Popen(command, shell=True, stdin=PIPE, stdout=PIPE, eof_wait=20) as process:
        process.stop()
        assert process.stdout.read() == b"saved\n"
    with nostray.Popen(["sleep", "10"], eof_wait=20) as process:
        process.kill()
        assert process.wait() == -signal.SIGKILL


def test_the_polite_signal_can_be_chosen():
    with nostray.Popen(["sleep", "20"], stop_signal=signal.SIGUSR1, stop_order="together") as one:
        assert one.stop().returncode == -signal.SIGUSR1
    with nostray.Popen(["sleep", "20"]) as other:
        assert other.stop(signal="USR2").returncode == -signal.SIGUSR2


def test_bad_arguments_leave_the_tree_alone():
    with nostray.Popen(["sleep", "20"]) as process:
        with pytest.raises(nostray.GuardError, match="no signal OOPS"):
            process.stop(signal="OOPS")
        with pytest.raises(ValueError, match="grace must be"):
            process.stop(grace=-1)
        assert [each.pid for each in process.processes()] == [process.pid]


def test_the_timeout_option_ends_the_tree():
    with nostray.Popen(["sleep", "20"], timeout=0.05) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait()
        assert not is_running(process.pid)


@pytest.mark.parametrize(
    ("limit", "ended_by"),
    [
        ({"idle_timeout": 0.1}, "idle"),
        ({"max_memory": "1k"}, "memory"),
        ({"max_processes": 1}, "processes"),
    ],
)
def test_a_limit_ends_the_tree(limit, ended_by):
    with pytest.raises(nostray.LimitExceeded, match=f"its {ended_by} limit"):
        nostray.run("sleep 20 & wait", shell=True, capture_output=True, **limit)
    with pytest.raises(ValueError, match="must be"):
        nostray.run(["true"], **dict.fromkeys(limit, -1))


def test_output_during_a_timeout_is_kept():
    script = "trap 'head -c 300000 /dev/zero; exit' TERM; echo; sleep 20 & wait"
    for timeout in (0.2, 5):
        with pytest.raises(subprocess.TimeoutExpired) as caught:
            nostray.run(script, shell=True, stdout=PIPE, text=True, timeout=timeout, grace=20)
        if caught.value.stdout:
            break
    assert caught.value.stdout == b"\n" + bytes(300000)


def test_a_command_that_exits_in_time_has_not_timed_out():
    assert nostray.run("sleep 20 & exit 3", shell=True, settle=10, timeout=1).returncode == 3


def test_hold():
    with nostray.Popen([*CASES["a daemon"], "--exit"], stdout=PIPE, hold=True, settle=0) as process:
        case = Case(process.communicate(timeout=20)[0])
        assert process.poll() == 0
        assert [each.pid for each in process.processes()] == case.pids[-1:]
        process.terminate()
    case.assert_gone()


def test_until_empty():
    script = "(sleep 0.2; echo late) &"
    assert nostray.run(script, shell=True, stdout=PIPE, settle=0, until_empty=True).stdout


def test_a_detached_tree_outlives_its_host():
    source = """
import nostray, sys
with nostray.Popen(sys.argv[1:]) as process:
    process.detach()
    process.detach()
"""
    with subprocess.Popen(python(source, *CASES["a daemon"]), stdout=PIPE) as host:
        case = Case(host.stdout.readline())
    assert host.returncode == 0
    assert case.survivors() == case.pids


@pytest.mark.parametrize("end", ["its exit", "a signal that is passed on"])
def test_the_guard_of_a_detached_tree_ends_with_the_command(end):
    argv, tree = nostray.wrap(["sh", "-c", "read line; exit 3"])
    with subprocess.Popen(argv, stdin=PIPE) as guard:
        tree.detach()
        guard.stdin.close() if end == "its exit" else guard.terminate()
        try:
            assert guard.wait(PATIENCE) == (3 if end == "its exit" else -signal.SIGTERM)
        finally:
            guard.kill()


def test_no_stop_after_detach_and_no_detach_after_stop():
    with nostray.Popen(["cat"], stdin=PIPE) as process:
        process.detach()
        with pytest.raises(nostray.GuardError, match="was detached"):
            process.stop()
    with nostray.Popen(["true"]) as process:
        process.wait()
        with pytest.raises(nostray.GuardError, match="before it could be detached"):
            process.detach()


def test_threads_share_one_stop():
    process = nostray.Popen(CASES["ignores TERM"], stdout=PIPE, grace=0.1)
    with process, ThreadPoolExecutor(12) as pool:
        case = Case(process.stdout.readline())

        def use(method):
            result = method()
            assert method == process.processes or not case.survivors()
            return result

        results = list(pool.map(use, [process.wait, process.processes, process.stop] * 4))
    assert results[0::3] == [-signal.SIGKILL] * 4
    assert results[2::3] == [process.outcome] * 4


def test_a_tree_outlives_the_thread_that_started_it():
    with ThreadPoolExecutor(1) as pool:
        process = pool.submit(nostray.Popen, ["cat"], stdin=PIPE, stdout=PIPE).result()
    assert process.communicate(b"hi") == (b"hi", None)


@pytest.mark.parametrize("call", ["communicate()", "wait()", "stop(grace=60)"])
def test_keyboard_interrupt(call):
    source = f"""
import json, nostray, os, signal, socket, sys
process = nostray.Popen(sys.argv[1:], stdout=-1, stderr=-1, grace=0.1)
port = json.loads(process.stdout.readline())["port"]
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    process.{call}
except KeyboardInterrupt:
    socket.socket().bind(("127.0.0.1", port))
    print(process.returncode)
"""
    assert subprocess.check_output(python(source, *CASES["ignores TERM"]), timeout=20) == b"-9\n"


def test_a_fork_neither_stops_the_tree_nor_keeps_it_alive():
    source = """
import nostray, os, sys
with nostray.Popen(sys.argv[1:]) as process:
    if os.fork() == 0:
        assert process.pid
        try:
            process.stop()
        except nostray.GuardError:
            sys.exit(nostray.run(["true"]).returncode)
        sys.exit(1)
    assert os.wait()[1] == 0 and process.processes()
    if os.fork():
        print("forked", flush=True)
    sys.stdin.read()
"""
    command = python(source, *CASES["a daemon"])
    command[1:1] = ["-Wignore::DeprecationWarning", "-Walways::ResourceWarning"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as host:
        forked, line = sorted([host.stdout.readline(), host.stdout.readline()])
        assert forked == b"forked\n"
        case = Case(line)
        assert case.survivors() == case.pids
        host.kill()
        wait_until(lambda: not case.survivors())
        assert host.communicate()[1] == b""


def keeper_of(process):
    keeper = psutil.Process(process.pid).parent()
    assert keeper.parent().ppid() == os.getpid()
    return keeper


def test_a_killed_guard_is_unconfirmed():
    process = nostray.Popen(["sleep", "20"])
    keeper_of(process).kill()
    for call in (process.wait, process.stop, process.processes):
        with pytest.raises(nostray.UnconfirmedError, match="guard was killed") as caught:
            call()
    assert caught.value.outcome.verdict == "unconfirmed"
    assert process.poll() == 125


def test_a_frozen_guard_does_not_hang_the_stop(monkeypatch):
    with nostray.Popen(["sleep", "20"]) as process, monkeypatch.context() as patch:
        patch.setattr(_control, "PATIENCE", 0.1)
        keeper = keeper_of(process)
        # The `nostray` process would resume the keeper, so it is suspended first.
        guard = [keeper.parent(), keeper]
        for each in guard:
            each.suspend()
            wait_until(lambda each=each: each.status() == psutil.STATUS_STOPPED)
        try:
            with pytest.raises(nostray.UnconfirmedError, match="does not answer"):
                process.stop()
        finally:
            for each in reversed(guard):
                each.resume()
    assert not is_running(process.pid)


@pytest.mark.parametrize("close_fds", [True, False])
def test_a_binary_that_never_connects(close_fds):
    with pytest.raises(nostray.GuardError, match="did not start 'true' and exited with 1"):
        nostray.run(["true"], binary="false", close_fds=close_fds, capture_output=True)


def test_where_the_binary_comes_from(monkeypatch, tmp_path):
    binary = os.environ["NOSTRAY_BIN"]
    monkeypatch.setenv("NOSTRAY_BIN", "/no/such/file")
    with pytest.raises(nostray.GuardError, match="NOSTRAY_BIN names '/no/such/file'"):
        nostray.run(["/bin/echo"])
    nostray.run(["/bin/echo"], binary=os.path.relpath(binary), cwd=tmp_path, check=True)
    monkeypatch.delenv("NOSTRAY_BIN")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(nostray.GuardError, match="nor on PATH"):
        nostray.run(["/bin/echo"])
    (tmp_path / "nostray").symlink_to(binary)
    nostray.run(["/bin/echo"], check=True)
