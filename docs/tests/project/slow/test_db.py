import time


def wait_for_the_database():
    time.sleep(600)


def test_migrates():
    wait_for_the_database()
