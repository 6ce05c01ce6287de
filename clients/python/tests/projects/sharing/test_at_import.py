import multiprocessing
import time

from nostray import _exit

_exit._LONGEST_WAIT_SECONDS = 4

multiprocessing.Process(target=time.sleep, args=[120]).start()


def test_nothing():
    pass
