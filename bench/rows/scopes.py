"""What a scope costs the keeper. The targets are 2 ms beside 500 processes, and linear growth."""

import sys
from functools import partial

from lab import Lab, output_of, table

PLUGIN = """
import json, os, socket, statistics, subprocess, sys, time
keeper = socket.socket(socket.AF_UNIX)
keeper.connect(os.environ["NOSTRAY_SOCKET"].replace("@", "\\0", 1))
answers = keeper.makefile()
waited = 0
def ask(op, **keys):
    global waited
    began = time.perf_counter()
    keeper.sendall(json.dumps({"v": 1, "op": op, **keys}).encode() + b"\\n")
    answer = json.loads(answers.readline())
    waited += time.perf_counter() - began
    assert "error" not in answer and not answer.get("failed"), answer
    return answer
count = int(sys.argv[1])
"""

SPAWNING_TEST = """
standing = [subprocess.Popen(["cat"], stdin=subprocess.PIPE) for _ in range(count)]
laps = []
for _ in range(100):
    waited = 0
    scope = ask("begin", name="test")["scope"]
    subprocess.run(["true"], check=True)
    ask("spawned", scope=scope, calls=[{"file": "/test.py", "line": 1}])
    ask("end", scope=scope)
    laps.append(waited)
print(statistics.median(laps) * 1e3)
for process in standing:
    process.communicate()
"""

OPEN_SCOPES = """
for scope in [ask("begin", name=f"test {number}")["scope"] for number in range(count)]:
    ask("end", scope=scope)
print(waited / count * 1e3)
"""


def milliseconds(lab: Lab, work: str, count: int) -> float:
    plugin = [sys.executable, "-c", PLUGIN + work, str(count)]
    return float(output_of([lab.nostray, "run", "--no-config", "--", *plugin]))


def compare(lab: Lab, title: str, work: str, label: str, counts: list[int]) -> None:
    contenders = {label.format(count): partial(milliseconds, lab, work, count) for count in counts}
    table(title, "ms", lab.interleave(contenders, 5), label.format(counts[0]))


def measure(lab: Lab) -> None:
    title = "a test that runs one command: its wait for the keeper"
    compare(lab, title, SPAWNING_TEST, "beside {} processes", [0, 50, 500])
    title = "scopes that are open side by side: the wait for each"
    compare(lab, title, OPEN_SCOPES, "{:,} scopes", [250, 1000, 4000])
