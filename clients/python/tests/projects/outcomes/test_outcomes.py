import os

import pytest
import strays


def test_fails_and_leaks():
    strays.start("with-failure")
    raise ValueError("its own failure")


@pytest.mark.xfail
def test_xfail():
    strays.start("with-xfail")
    raise ValueError


def test_skips():
    strays.start("with-skip")
    pytest.skip()


@pytest.fixture
def broken():
    strays.start("with-error")
    raise ValueError("its own error")


def test_set_up_breaks(broken):
    pass


@pytest.mark.parametrize("text", [pytest.param("", id="x" * 30_000), pytest.param("", id="é<\0")])
def test_odd_name(text):
    assert os.environ["NOSTRAY_TEST"].startswith("outcomes/test_outcomes.py::test_odd_name[")


@pytest.fixture(scope="module")
def hostile():
    with pytest.MonkeyPatch.context() as patch:
        for name in ["socket.socket", "json.dumps", "json.loads", "os.read", "os.write"]:
            patch.setattr(name, None)
        yield


def test_patches_what_a_client_might_use(hostile):
    pass
