import unittest

import strays


class Tidy(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.shared = strays.start("class-wide")
        cls.addClassCleanup(strays.stop, cls.shared)

    def setUp(self):
        self.addCleanup(strays.stop, strays.start("per-method"))

    def test_a_leak(self):
        strays.start("method-leak")

    def test_b_tidy(self):
        self.assertIsNone(self.shared.poll())


class Leaky(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        strays.start("class-leak")

    def test_innocent(self):
        pass
