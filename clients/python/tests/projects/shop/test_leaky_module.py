import pytest
import strays


@pytest.fixture(scope="module")
def cache():
    return strays.start("cache")


def test_first_user(cache):
    assert cache.poll() is None


def test_last_user(cache):
    assert cache.poll() is None
