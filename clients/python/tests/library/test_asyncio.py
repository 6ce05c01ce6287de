import asyncio
import signal
import subprocess

import psutil
import pytest
from trees import CASES, PIPE, Case, is_running, python, unix_only

import nostray

pytestmark = unix_only


def in_a_loop(test):
    return lambda: asyncio.run(test())


@in_a_loop
async def test_communicate():
    process = await nostray.create_subprocess_shell("echo $$; cat; exit 3", stdin=PIPE, stdout=PIPE)
    assert isinstance(process, asyncio.subprocess.Process)
    assert await process.communicate(b"hi") == (b"%d\nhi" % process.pid, None)
    assert (process.returncode, process.outcome.ended_by) == (3, "exit")


@in_a_loop
async def test_errors_at_the_start():
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        await nostray.create_subprocess_exec("no-such-program", stdout=PIPE)
    with pytest.raises(FileNotFoundError, match="/no/such/folder"):
        await nostray.create_subprocess_exec("true", cwd="/no/such/folder")
    for close_fds in (True, False):
        with pytest.raises(nostray.GuardError, match="exited with 1"):
            await nostray.create_subprocess_exec("true", binary="false", close_fds=close_fds)


@in_a_loop
async def test_leaving_the_block_stops_a_held_tree():
    argv = [*CASES["a daemon"], "--exit"]
    async with await nostray.create_subprocess_exec(*argv, stdout=PIPE, hold=True) as process:
        case = Case(await process.stdout.readline())
        assert await process.wait() == 0
        assert [each.pid for each in await process.processes()] == case.pids[-1:]
    case.assert_gone()


@in_a_loop
async def test_unread_output_does_not_block_the_stop():
    async with await nostray.create_subprocess_exec("yes", stdout=PIPE, limit=16) as process:
        await process.stdout.readline()
        assert (await process.stop()).returncode == -signal.SIGTERM


@in_a_loop
async def test_timeouts():
    process = await nostray.create_subprocess_exec("sleep", "20")
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(asyncio.shield(process.wait()), 0.01)
    assert is_running(process.pid)
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(process.wait(), 0.01)
    assert not is_running(process.pid)

    process = await nostray.create_subprocess_exec("sleep", "20", stdout=PIPE, timeout=0.01)
    with pytest.raises(subprocess.TimeoutExpired) as caught:
        await process.communicate()
    assert not is_running(process.pid)
    assert caught.value.stdout == b""


@in_a_loop
async def test_eof_wait_signals_and_detach():
    async with await nostray.create_subprocess_exec("cat", stdin=PIPE) as process:
        assert (await process.stop(eof_wait=20)).returncode == 0
    async with await nostray.create_subprocess_exec("cat", stdin=PIPE) as process:
        process.terminate()
        assert await process.wait() == -signal.SIGTERM
    async with await nostray.create_subprocess_exec(*CASES["plain"], stdout=PIPE) as process:
        case = Case(await process.stdout.readline())
        await process.detach()
    assert case.survivors() == case.pids


@pytest.mark.parametrize("turns", range(1, 9))
def test_cancellation_during_the_start(turns, tmp_path):
    async def use():
        command = ["sh", "-c", "sleep 20; :", str(tmp_path)]
        async with await nostray.create_subprocess_exec(*command, stdout=PIPE) as process:
            await process.wait()

    async def main():
        task = asyncio.create_task(use())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        commands = (each.info["cmdline"] or [""] for each in psutil.process_iter(["cmdline"]))
        assert not [argv for argv in commands if argv[0] == "sh" and str(tmp_path) in argv]

    asyncio.run(main())


def test_ctrl_c_ends_the_tree_before_the_loop():
    source = """
import asyncio, json, nostray, os, signal, socket, sys
async def main():
    global port
    process = await nostray.create_subprocess_exec(*sys.argv[1:], stdout=-1, grace=0.1)
    port = json.loads(await process.stdout.readline())["port"]
    asyncio.get_running_loop().call_soon(os.kill, os.getpid(), signal.SIGINT)
    await process.wait()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    asyncio.run(main())
except KeyboardInterrupt:
    socket.socket().bind(("127.0.0.1", port))
    print("gone")
"""
    done = subprocess.run(python(source, *CASES["ignores TERM"]), capture_output=True, timeout=20)
    assert (done.stdout, done.stderr) == (b"gone\n", b"")
