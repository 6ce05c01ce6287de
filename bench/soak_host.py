"""A host for the soak test. It runs each line of input as a script, and stops it at the next."""

import subprocess
import sys

import nostray

for script in sys.stdin:
    tree = nostray.Popen(["sh", "-c", script], stdin=subprocess.DEVNULL)
    sys.stdin.readline()
    try:
        print(tree.stop(eof_wait=0, grace=0.05).verdict, flush=True)
    except nostray.UnconfirmedError:
        print("unconfirmed", flush=True)
