import time

import psutil
import pytest
import strays


@pytest.fixture
def hung():
    strays.start("hung")


@pytest.mark.timeout(0.2, func_only=True)
def test_hangs(hung):
    time.sleep(strays.LIFETIME)


def test_stubborn():
    strays.start("stubborn", "stubborn")


def test_kills_its_runner():
    strays.start("orphan")
    psutil.Process().kill()


def test_after():
    assert not strays.running()
