import time


def wait_for_the_database():
    time.sleep(100)


def test_hangs():
    wait_for_the_database()
