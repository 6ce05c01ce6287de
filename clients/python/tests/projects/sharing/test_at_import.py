import multiprocessing
import time

multiprocessing.Process(target=time.sleep, args=[120]).start()


def test_nothing():
    pass
