"""The same call must give the same result as it does with `subprocess`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from trees import PIPE, python, unix_only

import nostray

pytestmark = unix_only

CALLS = {
    "status": (["sh", "-c", "echo out; echo err >&2; exit 3"], {}),
    "a status that nostray uses too": (["sh", "-c", "exit 127"], {}),
    "signal": (["sh", "-c", "kill -USR1 $$"], {}),
    "check": (["sh", "-c", "echo out; exit 3"], {"check": True}),
    "words": (["printf", "[%s]", "", "--", "-h", "a b", b"\xff", Path("é")], {}),
    "one word": (Path("/bin/echo"), {}),
    "large input": (["cat"], {"input": b"x" * 1_000_000}),
    "unread input": (["true"], {"input": b"x" * 1_000_000}),
    "text": (["cat"], {"input": "é\r\n", "encoding": "utf-8"}),
    "shell": ("echo $0 $((1 + 2))", {"shell": True}),
    "shell with arguments": (["echo $0 $1", "a", "b"], {"shell": True}),
    "another shell": ("echo $0", {"shell": True, "executable": "/bin/bash"}),
    "executable": (["anything", "hello"], {"executable": "echo"}),
    "env": (["env"], {"env": {"A": "1", "NOSTRAY_TIMEOUT": "oops"}}),
    "PATH of env": (["echo"], {"env": {"PATH": "/nowhere"}}),
    "cwd": (["./pwd"], {"cwd": "/bin"}),
    "umask": (["sh", "-c", "umask"], {"umask": 0o027}),
    "descriptors": (["ls", "/dev/fd"], {}),
    "close_fds": (["ls", "/dev/fd"], {"close_fds": False}),
    "missing program": (["no-such-program"], {}),
    "missing cwd": (["true"], {"cwd": "/no/such/folder"}),
    "not a program": (["/etc/passwd"], {}),
    "null byte": (["echo", "\0"], {}),
    "unknown keyword": (["true"], {"colour": 1}),
    "expired timeout": (["sleep", "20"], {"timeout": 0}),
}


def result_of(run, args, keywords):
    try:
        done = run(args, capture_output=True, **keywords)
    except subprocess.CalledProcessError as error:
        return str(error), error.stdout
    except subprocess.TimeoutExpired as error:
        return error.cmd
    except (OSError, ValueError, TypeError) as error:
        return type(error), str(error) if isinstance(error, OSError) else None
    return done.args, done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(("args", "keywords"), CALLS.values(), ids=list(CALLS))
def test_run(args, keywords):
    assert result_of(nostray.run, args, keywords) == result_of(subprocess.run, args, keywords)


def test_pass_fds():
    reader, writer = os.pipe()
    with open(reader, "rb") as output:
        nostray.run(python(f"import os; os.write({writer}, b'hi')"), pass_fds=[writer], check=True)
        os.close(writer)
        assert output.read() == b"hi"


def test_start_new_session():
    with nostray.Popen(["sleep", "20"], start_new_session=True) as process:
        assert os.getsid(process.pid) != os.getsid(0)
        os.killpg(os.getpgid(process.pid), signal.SIGTERM)
        assert process.wait() == -signal.SIGTERM


def test_a_timeout_of_wait_or_communicate_leaves_the_command_running():
    with nostray.Popen(["cat"], -1, None, PIPE, PIPE, text=True) as process:
        assert isinstance(process, subprocess.Popen)
        assert repr(process) == "<Popen: returncode: None args: ['cat']>"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.01)
        assert process.poll() is None
        assert process.communicate("hi") == ("hi", None)
        assert process.poll() == 0
    with nostray.Popen("echo hi; exec sleep 20 >&-", shell=True, stdout=PIPE) as process:
        for _ in range(2):
            with pytest.raises(subprocess.TimeoutExpired):
                process.communicate(timeout=0.05)
        process.processes()


@pytest.mark.parametrize(("method", "number"), [("terminate", 15), ("kill", 9)])
def test_signals(method, number):
    with nostray.Popen(["sleep", "20"]) as process:
        getattr(process, method)()
        assert process.wait() == -number
        getattr(process, method)()


def test_the_command_closes_its_output_and_runs_on():
    with nostray.Popen("echo hi; exec sleep 20 >&-", shell=True, stdout=PIPE) as process:
        assert process.stdout.read() == b"hi\n"
        assert process.stop().returncode == -signal.SIGTERM


def test_a_host_without_standard_streams(tmp_path):
    source = """
import nostray, os, sys
os.closerange(0, 3)
done = nostray.run(["cat"], input=b"hi", capture_output=True)
open(sys.argv[1], "wb").write(done.stdout)
"""
    subprocess.run(python(source, tmp_path / "result"), check=True)
    assert (tmp_path / "result").read_text() == "hi"


@pytest.mark.parametrize(
    ("used", "unwanted"),
    [("nostray.run, nostray.wrap", ("pytest", "pluggy", "asyncio")), ("", ("nostray._control",))],
)
def test_imports(used, unwanted):
    plugin = "" if used else ", nostray.pytest_plugin"
    source = f"import sys, nostray{plugin}\n{used}\nprint(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert "nostray" in loaded
    assert not {"asyncio", *unwanted} & set(loaded)
