"""Each case of the shared table, by each way in which a tree can end."""

import asyncio
import subprocess

import pytest
from trees import CASES, PIPE, Case, python, unix_only

import nostray

pytestmark = [unix_only, pytest.mark.parametrize("argv", CASES.values(), ids=list(CASES))]


def test_stop(argv):
    with nostray.Popen(argv, stdout=PIPE) as process:
        case = Case(process.stdout.readline())
        assert process.pid == case.pids[0]
        running = process.processes()
        assert sorted(each.pid for each in running) == sorted(case.pids)
        assert [each.pid for each in running if case.port in each.ports] == case.pids[-1:]
        outcome = process.stop(grace=0.1)
        case.assert_gone()
        assert outcome.verdict in ("confirmed", "observed")
        assert outcome.ended_by == "stop"
        assert process.stop() == outcome == process.outcome
        assert process.processes() == []


def test_timeout(argv):
    # On a busy machine the time may run out before the tree is complete.
    for timeout in (0.3, 3, 20):
        with pytest.raises(subprocess.TimeoutExpired) as caught:
            nostray.run(argv, capture_output=True, timeout=timeout, grace=0.1)
        if caught.value.stdout:
            break
    Case(caught.value.stdout).assert_gone()
    assert (caught.value.cmd, caught.value.timeout) == (argv, timeout)


def test_cancellation(argv):
    async def main():
        process = await nostray.create_subprocess_exec(*argv, stdout=PIPE, grace=0.1)
        case = Case(await process.stdout.readline())
        task = asyncio.create_task(process.communicate())
        await asyncio.sleep(0)
        # Cancelling again and again must not cut the stop short.
        while task.cancel():
            await asyncio.wait([task], timeout=0.01)
        case.assert_gone()
        assert task.cancelled()

    asyncio.run(main())


def test_death_of_the_host(argv):
    source = "import nostray, sys; nostray.run(sys.argv[1:], grace=0.1)"
    with subprocess.Popen(python(source, *argv), stdout=PIPE) as host:
        case = Case(host.stdout.readline())
        assert case.survivors() == case.pids
        host.kill()
    case.await_gone()


def test_exit_of_the_command(argv):
    done = nostray.run([*argv, "--exit"], capture_output=True, settle=0, timeout=20)
    Case(done.stdout).assert_gone()
    assert (done.returncode, done.stderr, done.outcome.ended_by) == (0, b"", "exit")
