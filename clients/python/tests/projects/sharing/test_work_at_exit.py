import multiprocessing
import os
import time
from pathlib import Path


def upload(result):
    time.sleep(5)
    Path(result).write_text("uploaded")


def test_leaves_the_waiting_to_python():
    multiprocessing.Process(target=upload, args=[os.environ["RESULT"]]).start()
