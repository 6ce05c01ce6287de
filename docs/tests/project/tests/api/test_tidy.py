def test_tidy():
    pass
