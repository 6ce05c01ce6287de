import psutil
import pytest


@pytest.fixture(scope="module")
def wide():
    assert psutil.Process().net_connections("unix") == []


@pytest.mark.parametrize("_", range(2))
def test_has_no_socket(wide, _):
    assert psutil.Process().net_connections("unix") == []
