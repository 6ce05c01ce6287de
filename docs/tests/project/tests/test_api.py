import subprocess


def test_boots():
    subprocess.Popen(["sleep", "600"])
