"""`wrap` under libraries that start processes by themselves, and the examples."""

import asyncio
import runpy
import subprocess
import sys
import sysconfig
from pathlib import Path

import pexpect
import pytest
from trees import PIPE, is_running, unix_only

import nostray
from nostray import _control

pytestmark = unix_only
EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_missing_program():
    argv, tree = nostray.wrap(["no-such-program"])
    with tree:
        assert subprocess.run(argv).returncode == 127
        with pytest.raises(FileNotFoundError, match="no-such-program"):
            tree.wait()


def test_a_command_line_that_is_run_too_late_starts_nothing(monkeypatch):
    monkeypatch.setattr(_control, "PATIENCE", 0.5)
    argv, tree = nostray.wrap(["echo", "ran"])
    with tree, pytest.raises(nostray.GuardError, match="did not start 'echo'"):
        tree.stop()
    done = subprocess.run(argv, stdout=PIPE)
    assert (done.returncode, done.stdout) == (125, b"")


def test_the_terminal_example():
    output = subprocess.check_output([sys.executable, EXAMPLES / "terminal.py"], text=True)
    shell, running, verdict = (line.split() for line in output.splitlines())
    assert len(running) == 3 and running[1] == shell[1]
    assert not any(is_running(int(pid)) for pid in running[1:])
    assert verdict[0] in ("confirmed", "observed")


@pytest.fixture
def shell():
    argv, tree = nostray.wrap(["bash", "--norc"])
    with pexpect.spawn(argv[0], argv[1:], encoding="utf-8") as terminal, tree:
        yield terminal, tree


def number_after(terminal, line):
    terminal.sendline(line)
    terminal.expect(r"=(\d+)=")
    return int(terminal.match[1])


def test_close_hangs_up_first(shell, tmp_path):
    terminal, tree = shell
    assert number_after(terminal, f"HISTFILE={tmp_path}/history; echo =$$=") == tree.pid
    assert tree.close(hang_up_wait=20).returncode == -1
    assert "echo =$$=" in (tmp_path / "history").read_text()


def test_close_is_bounded(shell):
    terminal, tree = shell
    job = number_after(terminal, "trap '' HUP TERM; sleep 60 & echo =$!=")
    assert tree.close(hang_up_wait=0.1, grace=0.1).returncode == -9
    assert not is_running(job) and not is_running(tree.pid)


def test_pexpect_closes_the_terminal(shell):
    terminal, tree = shell
    job = number_after(terminal, "(trap '' HUP; sleep 60 & echo =$!=)")
    terminal.close()
    tree.wait()
    assert not is_running(job)


def test_detach_keeps_a_job(shell):
    terminal, tree = shell
    loop = "while [ -e $CASE_LEASE ] && ((SECONDS < 60)); do sleep 0.1; done"
    job = number_after(terminal, f"(trap '' HUP; {loop} & echo =$!=)")
    tree.detach()
    terminal.close()
    assert is_running(job)


def test_the_shell_works_after_detach(shell):
    terminal, tree = shell
    pid = number_after(terminal, "echo =$$=")
    tree.detach()
    assert number_after(terminal, "sleep 0.2; echo =$$=") == pid
    terminal.sendline("exit 3")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 3


def test_the_mcp_example():
    environment = Path(sys.prefix)
    uvx = [str(Path(sysconfig.get_path("scripts")) / "uvx"), "--offline", "--no-config"]
    uvx += ["--no-index", f"--find-links={environment / 'wheels'}", f"--python={sys.executable}"]
    uvx += [f"--cache-dir={environment / 'uv-cache'}", "mcp-server-time", "--local-timezone=UTC"]
    connect = runpy.run_path(str(EXAMPLES / "mcp_client.py"))["connect"]

    async def main():
        async with connect(uvx) as (session, tree):
            result = await session.call_tool("get_current_time", {"timezone": "Asia/Tokyo"})
            assert "+09:00" in result.content[0].text
            running = tree.processes()
        assert len(running) >= 2, "the server is behind uv"
        assert not any(is_running(process.pid) for process in running)
        assert tree.outcome.returncode == 0

    asyncio.run(main())
