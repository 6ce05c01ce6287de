import pytest
import strays


@pytest.fixture(scope="module")
def database():
    process = strays.start("database")
    yield process
    strays.stop(process)


def test_first_user(database):
    assert database.poll() is None


def test_leaks_beside_it(database):
    strays.start("beside")


def test_last_user(database):
    assert database.poll() is None
