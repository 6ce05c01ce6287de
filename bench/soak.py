"""The soak test. `scripts/soak` builds its programs and runs it in a PID namespace of its own.

Each trial starts one tree through a random front end, and ends it by a stop or by SIGKILL of the
host, the command or the keeper. Every process of the tree holds a file lock, so taking that lock
shows that all are gone without asking nostray.
"""

import argparse
import fcntl
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path

NOSTRAY = os.environ.get("NOSTRAY_BIN", "nostray")
HERE = Path(__file__).parent
PATIENCE_SECONDS = 15
FAULTS = ("stop", "host", "command", "keeper")
STRANGERS = 30
MOST_GROWTH_KIB = 512

# A daemon, a process that ignores TERM, and one whose children keep freeing pids. Each ends by
# itself, but later than any trial waits.
TREE = (
    "exec 9>{lock} 2>/dev/null; flock -s 9; setsid -f sleep 40 >/dev/null; "
    "(trap '' TERM; exec sleep 40) >/dev/null & "
    "(for i in $(seq 2000); do sleep 0.02; done) >/dev/null & "
    "echo $$ $PPID >{lock}.new; mv {lock}.new {lock}.pids; exec sleep 40 >/dev/null"
)
QUICK = ["--grace", "50ms"]
GUARDS = {
    "run": ["run", "--settle", "0", "--stop-on", "TERM", *QUICK],
    "contain": ["contain", "--owner", "stdin", "--eof-wait", "0", *QUICK],
}


def require(condition: object, fault: str) -> None:
    if not condition:
        sys.exit(f"soak: {fault}")


def status_field(pid: int, label: str) -> str:
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{label}:")[1].split()[0]


class Strangers:
    """Processes outside every tree, on the pids that members have just given up."""

    def __init__(self) -> None:
        self.living: deque[subprocess.Popen[bytes]] = deque()
        self.count = 0

    def add_after(self, pid: int) -> None:
        # The next process of this namespace gets the first free pid after this one.
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid))
        self.living.append(subprocess.Popen(["sleep", "600"]))
        self.count += 1
        if len(self.living) > STRANGERS:
            self.retire_oldest()

    def retire_oldest(self) -> None:
        stranger = self.living.popleft()
        is_unharmed = stranger.poll() is None and status_field(stranger.pid, "State") != "T"
        require(is_unharmed, f"the stranger {stranger.pid} was signalled")
        stranger.kill()
        stranger.wait()


class Tree:
    """One trial's processes, as seen without nostray."""

    def __init__(self, lock: Path, strangers: Strangers) -> None:
        self.lock, self.strangers = lock, strangers
        self.script = TREE.format(lock=lock)
        self.pids: dict[str, int] = {}

    def await_start(self) -> None:
        pids, deadline = self.lock.with_suffix(".pids"), time.monotonic() + PATIENCE_SECONDS
        while not pids.exists():
            require(time.monotonic() < deadline, "the tree did not start")
            time.sleep(0.002)
        command, keeper = map(int, pids.read_text().split())
        self.pids = {"command": command, "keeper": keeper}
        pids.unlink()

    def kill(self, fault: str) -> None:
        """Neither process has been given a reason to exit, so its pid is still its own."""
        if fault in self.pids:
            os.kill(self.pids[fault], signal.SIGKILL)

    def crowd(self) -> None:
        self.strangers.add_after(self.pids["command"] - 1)

    def is_gone(self) -> bool:
        with self.lock.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def await_end(self, what: str) -> None:
        """Strangers take the members' pids while the stop is still going on."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.is_gone():
            require(time.monotonic() < deadline, f"{what} left a process")
            self.crowd()
            time.sleep(0.01)

    def check_verdict(self, verdict: str, fault: str, what: str) -> None:
        require(verdict == "confirmed" or fault == "keeper", f"{what} said '{verdict}'")
        require(verdict != "confirmed" or self.is_gone(), f"{what} confirmed a living tree")


def spawn(argv: list[str], errors: int | None = None) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=errors, text=True, bufsize=1)


def try_guard(name: str, tree: Tree, fault: str) -> None:
    with spawn(
        [NOSTRAY, *GUARDS[name], "--", "sh", "-c", tree.script], subprocess.DEVNULL
    ) as guard:
        tree.await_start()
        tree.kill(fault)
        if fault == "host":
            guard.kill()
            tree.await_end(f"SIGKILL of {name}")
        elif fault == "stop" and name == "run":
            guard.terminate()
        tree.crowd()
        guard.communicate(timeout=PATIENCE_SECONDS)
        require(tree.is_gone(), f"{name} returned before the end ({fault})")


def try_named(tree: Tree, fault: str) -> None:
    with spawn(["cat"]) as owner:
        start = [NOSTRAY, "start", "--name", "soak", "--owner", str(owner.pid), *QUICK, "--replace"]
        subprocess.run([*start, "--", "sh", "-c", tree.script], check=True, capture_output=True)
        tree.await_start()
        tree.kill(fault)
        if fault != "stop":
            if fault == "host":
                owner.kill()
            tree.await_end(f"start ({fault})")
        done = subprocess.run([NOSTRAY, "stop", "soak"], check=False, capture_output=True)
        require(done.returncode == 0 or fault == "keeper", f"stop ({fault}): {done.stderr!r}")
        require(tree.is_gone(), "stop returned before the end")


def try_library(name: str, host: subprocess.Popen[str], tree: Tree, fault: str) -> None:
    assert host.stdin
    assert host.stdout
    print(tree.script, file=host.stdin)
    tree.await_start()
    tree.kill(fault)
    if fault == "host":
        host.kill()
        tree.await_end(f"SIGKILL of the {name} host")
        host.communicate()
        return
    print(file=host.stdin)
    tree.crowd()
    require(select.select([host.stdout], [], [], PATIENCE_SECONDS)[0], f"{name} hangs ({fault})")
    tree.check_verdict(host.stdout.readline().strip(), fault, f"{name} ({fault})")
    # Only the Rust library has no second process that would outlive its keeper.
    if (name, fault) != ("rust", "keeper"):
        tree.await_end(f"{name} ({fault})")


def resources(pids: dict[str, int]) -> dict[str, int]:
    used = {}
    for name, pid in pids.items():
        used[f"{name}, descriptors"] = len(list(Path(f"/proc/{pid}/fd").iterdir()))
        used[f"{name}, KiB"] = int(status_field(pid, "RssAnon"))
    files = Path(os.environ["NOSTRAY_STATE_DIR"]).glob("*/*")
    return {**used, "stored files": len(list(files))}


def check_flat(samples: list[dict[str, int]]) -> None:
    """A garbage collector makes memory rise and fall, so the lowest values are compared."""
    quarter = len(samples) // 4
    print(f"{'lowest value in':<28}{'2nd quarter':>12}{'last quarter':>14}")
    growing = []
    for key in samples[0]:
        parts = samples[quarter : 2 * quarter], samples[-quarter:]
        early, late = (min(sample[key] for sample in part) for part in parts)
        print(f"{key:<28}{early:>12}{late:>14}")
        if late - early > (max(MOST_GROWTH_KIB, early // 4) if key.endswith("KiB") else 2):
            growing.append(key)
    require(not growing, f"not flat: {'; '.join(growing)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    options = parser.parse_args()
    require(Path("/proc/1/comm").read_text() == "sh\n", "run it through scripts/soak")
    print(f"seed {options.seed}", flush=True)
    chance, strangers = random.Random(options.seed), Strangers()
    programs = {
        "rust": [str(options.programs / "soak-host")],
        "go": [str(options.programs / "soak-go-host")],
        "node": ["node", str(HERE / "node/soak.mjs")],
        "python": [sys.executable, str(HERE / "soak_host.py")],
    }
    hosts = {name: spawn(argv, subprocess.DEVNULL) for name, argv in programs.items()}
    lasting = {"the session's keeper": os.getppid()} | {it: hosts[it].pid for it in hosts}
    trials: Counter[str] = Counter()
    samples = []
    deadline = time.monotonic() + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            name, fault = chance.choice([*GUARDS, "start", *hosts]), chance.choice(FAULTS)
            tree = Tree(Path(folder) / str(trials.total()), strangers)
            if name in GUARDS:
                try_guard(name, tree, fault)
            elif name == "start":
                try_named(tree, fault)
            else:
                host = spawn(programs[name]) if fault == "host" else hosts[name]
                try_library(name, host, tree, fault)
            trials[fault] += 1
            samples.append(resources(lasting))
    while strangers.living:
        strangers.retire_oldest()
    print(f"{trials.total()} trees, ended by {dict(trials)}; {strangers.count} strangers unharmed")
    check_flat(samples)


if __name__ == "__main__":
    main()
