import pytest
import strays


@pytest.mark.nostray_allow
def test_allows_all():
    strays.start("anything")


@pytest.mark.nostray_allow("expected-one")
@pytest.mark.nostray_allow("expected-two")
def test_allows_by_text():
    strays.start("expected-one")
    strays.start("expected-two")


def test_allowed_processes_are_gone():
    assert not strays.running()


@pytest.mark.nostray_allow("expected-one")
def test_allows_another():
    strays.start("surprise")


@pytest.mark.nostray_allow(["a", "list"])
def test_bad_marker():
    pass


@pytest.fixture(scope="class")
def service():
    strays.start("class-wide")


@pytest.mark.nostray_allow("class-wide")
class TestWiderFixture:
    def test_user(self, service):
        pass


lazy_global = []


@pytest.mark.nostray_shared
def test_starts_a_shared_service():
    lazy_global.append(strays.start("shared"))


def test_uses_it():
    assert lazy_global[0].poll() is None
    strays.stop(lazy_global[0])
