"""The keeper's side of the protocol, through a raw client."""

import subprocess
import sys

import pytest
from raw_client import Client

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the raw client uses a socket")


def test_what_members_may_do(runner):
    run = runner.guarded("protocol", "-p", "no:nostray")
    assert [name for name, kind in run.outcomes().items() if kind != "skipped"] == []
    assert run.status == 123, "the scopes that leaked fail the run"


def test_a_stranger_is_not_served(runner):
    wait = "import os, sys; print(os.environ['NOSTRAY_SOCKET'], flush=True); sys.stdin.read()"
    command = [*runner.guard(), sys.executable, "-c", wait]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=runner.env, text=True, **pipes) as guard:
        stranger = Client(guard.stdout.readline().strip())
        answer = stranger.ask("begin", name="from outside")
        assert answer is None or set(answer) == {"error"}
        assert stranger.receive() is None
        stranger.close()
    assert guard.returncode == 0


def test_a_stalled_member_does_not_hold_up_the_end_of_the_run(runner):
    script = """if True:
        import os, raw_client, strays, time
        client = raw_client.Client()
        client.begin("never ends")
        client.send(b'{"v":1,' )
        if (pid := os.fork()) == 0:
            time.sleep(strays.LIFETIME)
        else:
            strays.record("holder", pid)
    """
    runner.env["PYTHONPATH"] = "support"
    run = runner.run([*runner.guard(), sys.executable, "-c", script])
    assert not runner.running()
    assert (run.status, run.blame()) == (123, {"holder": "never ends"})
