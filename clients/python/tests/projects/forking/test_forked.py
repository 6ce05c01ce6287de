import strays


def test_leak():
    strays.start("from-a-fork")


def test_after():
    assert not strays.running()
