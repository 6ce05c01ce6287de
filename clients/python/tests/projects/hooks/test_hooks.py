import strays


def test_leaks():
    strays.start("leak")


def test_tidy():
    pass
