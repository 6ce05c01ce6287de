import strays


def test_leaks_redis(tmp_path):
    strays.start_redis("redis", tmp_path)


def test_it_is_gone_already():
    assert not strays.running()
