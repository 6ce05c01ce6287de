import pytest


@pytest.fixture(scope="session")
def camera():
    return "click"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item, call):
    if call.when == "teardown" and item.name == "test_leaks":
        item._request.getfixturevalue("camera")
