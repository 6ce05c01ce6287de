"""Each test leaks from the line that is marked with its name. The leaks end themselves."""

import asyncio
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time

kept = []
DAEMON = """
import os
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.execvpe("sleep", ["sleep", "60"], {})
"""


def test_popen():
    subprocess.run(["true"])
    kept.append(subprocess.Popen(["sleep", "60"], env={}))  # test_popen
    subprocess.run("true; true", shell=True)


def test_shell():
    subprocess.run("true | true", shell=True)
    subprocess.run("sleep 60 &", shell=True)  # test_shell
    subprocess.run("true | true", shell=True)


def test_system():
    os.system("sleep 60 &")  # test_system
    assert pickle.loads(pickle.dumps(os.system)) is os.system


def start_daemon():
    subprocess.check_call([sys.executable, "-IS", "-c", DAEMON], env={})  # test_daemon


def test_daemon():
    start_daemon()
    subprocess.run("true | true", shell=True)


def test_fork():
    if os.fork() == 0:  # test_fork
        os.execvp("sleep", ["sleep", "60"])


def test_posix_spawn():
    os.posix_spawnp("sleep", ["sleep", "60"], {})  # test_posix_spawn


def test_multiprocessing():
    multiprocessing.Process(
        target=time.sleep, args=[60], daemon=True
    ).start()  # test_multiprocessing


def test_asyncio():
    async def start():
        shell = await asyncio.create_subprocess_shell("sleep 60 &")  # test_asyncio
        await shell.wait()

    asyncio.run(start())


def test_no_line_of_ours():
    subprocess.run("true | true", shell=True)
    thread = threading.Thread(target=os.system, args=["sleep 60 &"])
    thread.start()
    thread.join()
