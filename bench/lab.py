"""What a row measures with: built programs, interleaved rounds and tables."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import TypeVar

REPOSITORY = Path(__file__).resolve().parent.parent
Sample = TypeVar("Sample")


class MeasurementError(Exception):
    """A program failed, or did not do the work that was to be measured."""


def output_of(argv: Sequence[str], env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=env, check=False
    )
    if done.returncode:
        raise MeasurementError(f"{' '.join(argv)} exited with {done.returncode}")
    return done.stdout


def values(output: str, key: str) -> list[int]:
    """The numbers on the lines `KEY NUMBER`."""
    lines = map(str.split, output.splitlines())
    return [int(words[1]) for words in lines if words[:1] == [key]]


def installed(commands: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Those whose program exists, with its full path so that none pays for a search."""
    found = {}
    for name, (program, *arguments) in commands.items():
        if path := shutil.which(program):
            found[name] = [path, *arguments]
        else:
            print(f"({name} is not installed)")
    return found


def table(title: str, unit: str, samples: Mapping[str, Sequence[float]], baseline: str) -> None:
    """Prints each contender's median, its range, and its ratio to the baseline's median."""
    print(f"\n{title}")
    width = max(map(len, samples))
    for name, measured in samples.items():
        middle = median(measured)
        ratio = middle / median(samples[baseline])
        spread = f"({min(measured):.2f} to {max(measured):.2f})"
        print(f"  {name:{width}}  {middle:10.2f} {unit}  {ratio:6.2f}x  {spread}", flush=True)


class Lab:
    def __init__(self, scratch: Path, rounds: int | None) -> None:
        self.scratch = scratch
        self._rounds = rounds
        os.environ["PROCESSKIT_CLI_REGISTRY_DIR"] = str(scratch / "processkit")
        os.environ["NOSTRAY_STATE_DIR"] = str(scratch)

    def rounds(self, usual: int) -> int:
        return self._rounds or usual

    def interleave(
        self, contenders: Mapping[str, Callable[[], Sample]], rounds: int
    ) -> dict[str, list[Sample]]:
        """Calls each contender once a round. Each round starts with the next one."""
        names = list(contenders)
        samples: dict[str, list[Sample]] = {name: [] for name in names}
        for turn in range(self.rounds(rounds)):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                samples[name].append(contenders[name]())
        return samples

    @cached_property
    def _built_nostray(self) -> Path:
        return Path(output_of([str(REPOSITORY / "scripts/build-static")]).strip())

    @cached_property
    def nostray(self) -> str:
        """The static release binary."""
        return self._install(self._built_nostray)

    @cached_property
    def dynamic_nostray(self) -> str:
        """The binary as `cargo install --path` builds it."""
        return self.build("nostray", package="nostray-cli")

    @cached_property
    def forest(self) -> str:
        """Static too, so that ten thousand copies are small."""
        target = self._built_nostray.parents[1].name
        flags = output_of([str(REPOSITORY / "scripts/static-flags")]).rstrip()
        return self.build("forest", ["--target", target], {"RUSTFLAGS": flags})

    @cached_property
    def host(self) -> str:
        """Linked dynamically, as most programs that use the library are."""
        return self.build("host")

    @property
    def processkit(self) -> list[str]:
        events = str(self.scratch / "processkit.jsonl")
        return ["processkit-cli", "run", "--inherit-stdio", "--jsonl", events, "--"]

    def build(
        self,
        binary: str,
        options: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        package: str = "nostray-bench",
    ) -> str:
        """A release build of one of a package's programs."""
        manifest = str(REPOSITORY / "crates" / package / "Cargo.toml")
        cargo = ["cargo", "build", "--release", "--manifest-path", manifest, "--bin", binary]
        cargo += ["--message-format", "json-render-diagnostics", *options]
        messages = map(json.loads, output_of(cargo, {**os.environ, **(env or {})}).splitlines())
        built = next(message["executable"] for message in messages if message.get("executable"))
        return self._install(Path(built))

    def _install(self, program: Path) -> str:
        """Copies a program, as the peers were copied when they were installed.

        The linker writes through a mapping, which leaves small pages in the cache. Those take a
        tenth of a short run to map.
        """
        copy = Path(tempfile.mkdtemp(dir=self.scratch), program.name)
        copy.write_bytes(program.read_bytes())
        copy.chmod(0o755)
        return str(copy)

    def milliseconds(self, argv: Sequence[str], runs: int = 20) -> float:
        """The median time of a short command, from its spawn to its exit."""
        return median(values(output_of([self.forest, "time", str(runs), *argv]), "took")) / 1e6
