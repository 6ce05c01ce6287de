import subprocess


def test_large_file():
    subprocess.run(["python3", "worker.py"])
