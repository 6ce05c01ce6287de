import gc
import warnings

import pytest


@pytest.fixture(autouse=True)
def lease(tmp_path, monkeypatch):
    """The processes of a case end by themselves once this file is gone."""
    path = tmp_path / "lease"
    path.touch()
    monkeypatch.setenv("CASE_LEASE", str(path))
    yield
    path.unlink()


@pytest.fixture(autouse=True)
def no_resource_warning():
    gc.freeze()  # so that the collection below looks only at what the test made
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        yield
        gc.collect()
    gc.unfreeze()
    assert [str(each.message) for each in caught if each.category is ResourceWarning] == []
