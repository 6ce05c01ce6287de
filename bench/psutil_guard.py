"""A peer: what a Python program does with psutil to run a command and stop all that it leaves."""

import ctypes
import subprocess
import sys

import psutil

PR_SET_CHILD_SUBREAPER = 36

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    subprocess.run(sys.argv[1:], check=True)
    members = psutil.Process().children(recursive=True)
    for member in members:
        member.kill()
    psutil.wait_procs(members)
