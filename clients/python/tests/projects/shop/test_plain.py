import pytest
import strays


@pytest.fixture
def server():
    process = strays.start("function-fixture")
    yield
    strays.stop(process)


@pytest.fixture
def forgetful():
    strays.start("forgetful-fixture")


def test_tidy():
    strays.stop(strays.start("tidy"))


def test_leak():
    strays.start("plain-leak")


def test_daemon():
    strays.start_daemon("daemon")


def test_fixture_cleans_up(server):
    assert "function-fixture" in strays.running()


def test_fixture_forgets(forgetful):
    pass


def test_ordinary_failure():
    assert 1 + 1 == 3
