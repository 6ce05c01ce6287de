import multiprocessing
from multiprocessing.pool import ThreadPool

import pytest

kept = []


@pytest.fixture(scope="module")
def shared():
    with multiprocessing.Pool(1) as pool, ThreadPool(1):
        yield pool


def test_leaks_a_pool(shared):
    kept.append(multiprocessing.Pool(2))
    assert kept[0].map(abs, [-1, -2]) == [1, 2]


def test_only_that_pool_is_closed(shared):
    assert shared.apply(abs, [-1]) == 1
    assert len(multiprocessing.active_children()) == 1
    with pytest.raises(ValueError, match="not running"):
        kept[0].apply_async(abs, [-1])
