"""Runs the blocks of one page in one shell, and compares what they print with the page."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from pages import CHECKOUT, HERE, Block

RUNNERS = {
    "test_*.py": "pytest --nostray example/{}",
    "*.py": "python3 example/{}",
    "*.test.mjs": "nostray run -- node --import nostray/node-test --test example/{}",
    "*.mjs": "node example/{}",
    "*.mts": "tsx example/{}",
    "*_test.go": "go test -count=1 example/{}",
    "*.go": "go run example/{}",
    "*_test.rs": "run_rust --test example/{}",
    "*.rs": "run_rust example/{}",
}


@dataclass
class Step:
    place: str
    command: str
    # The lines that the page shows. Without them, the exit status is checked instead.
    shown: list[str] | None = None
    # The status of the one command that may fail.
    status: str = ""
    # A text that the output must contain.
    prints: str = ""


def write(path: str, text: str) -> str:
    folder = shlex.quote(str(Path(path).parent))
    return f"mkdir -p {folder}; printf %s {shlex.quote(text)} >{shlex.quote(path)}"


def steps(block: Block) -> list[Step]:
    place, marks = block.place, block.marks
    if "file" in marks:
        main = [Step(place, write(marks["file"], block.text))]
    elif block.language == "console":
        parts = [part.splitlines() for part in re.split(r"(?m)^\$ ", block.text)[1:]]
        main = [Step(place, command, shown) for command, *shown in parts]
    elif block.language == "sh":
        main = [Step(place, block.text, status=marks.get("status", ""))]
    else:
        name, text = block.program()
        runner = next(runner for pattern, runner in RUNNERS.items() if fnmatch(name, pattern))
        prints = "\n".join(re.findall(r"(?://|#) prints: (.*)", block.text))
        command = f"{write(f'example/{name}', text)}\n{runner.format(name)}"
        main = [Step(place, command, prints=prints)]
    before, then = ([Step(place, marks[key])] if key in marks else [] for key in ("before", "then"))
    return before + main + then


def general(text: str) -> str:
    """Leaves out what differs between runs: pids, times, sizes, folders of programs, padding."""
    text = re.sub(r"[\w./-]*/bin/", "", text)
    text = re.sub(r"0x[0-9a-f]+|\d+(\.\d+)?(ms|s|[KMG])?", "0", text)
    return " ".join(text.replace("  running  ", "  sleeping  ").split())


def matches(shown: list[str], output: str) -> bool:
    """A line `…` stands for any text. A number on its own is an exit status, and is exact."""
    if len(shown) == 1 and shown[0].isdigit():
        return output.split() == shown
    lines = ("(?s:.*)" if line == "…" else re.escape(general(line)) + "\n" for line in shown)
    actual = "".join(general(line) + "\n" for line in output.splitlines())
    return re.fullmatch("".join(lines), actual) is not None


def run(all_steps: list[Step], project: Path, environment: dict[str, str]) -> list[str]:
    """Returns a description of each step that went wrong."""
    results = project.parent / "results"
    results.mkdir()
    script = [f". {shlex.quote(str(HERE / 'helpers.sh'))}"]
    for number, step in enumerate(all_steps):
        result = shlex.quote(str(results / str(number)))
        # `status_is` gives `echo $?` the status of the step before.
        script.append(
            f"failures={result}.failures; status_is $last && :\n"
            f"{{ {step.command}\n}} >{result} 2>&1; last=$?"
        )
    (results / "script").write_text("\n".join(script))
    # In these namespaces the page's ports are free, and it can find and signal no other process.
    # `timeout` is process 1 there, so that all the others end with it.
    subprocess.run(
        [CHECKOUT / "scripts/isolated", "timeout", "300", "bash", results / "script"],
        cwd=project,
        env=environment,
        stdin=subprocess.DEVNULL,
        check=True,
    )

    problems = []
    for number, step in enumerate(all_steps):
        output = (results / str(number)).read_text().replace(str(project), "/app")
        failures = results / f"{number}.failures"
        statuses = set(failures.read_text().split()) if failures.exists() else set()
        if step.shown is not None:
            is_right = matches(step.shown, output)
        else:
            is_right = statuses == set(step.status.split())
            is_right &= all(general(text) in general(output) for text in step.prints.splitlines())
        if not is_right:
            command = step.command.splitlines()[-1]
            problems.append(f"{step.place}: {command}\nfailed with {statuses or 'none'}\n{output}")
    return problems
