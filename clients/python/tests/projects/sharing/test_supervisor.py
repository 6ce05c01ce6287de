import os
import subprocess
import sys
import threading
import time

SLEEP = [sys._base_executable, "-IS", "-c", "import time; time.sleep(60)"]
starts = threading.Semaphore(0)
kept = []


def supervise():
    for number in range(10):
        with subprocess.Popen([*SLEEP, f"worker-{number}"]):
            starts.release()
        time.sleep(float(os.environ["RESTART_DELAY"]))


def test_leaves_a_supervisor():
    threading.Thread(target=supervise, daemon=True).start()
    assert starts.acquire(timeout=60)


def test_sees_the_restart():
    assert starts.acquire(timeout=60)


def test_idle():
    pass


def test_leaks_the_same_command():
    kept.append(subprocess.Popen([*SLEEP, "worker-0"]))


def test_leaks_it_again():
    kept.append(subprocess.Popen([*SLEEP, "worker-0"]))
