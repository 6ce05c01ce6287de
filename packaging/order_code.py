#!/usr/bin/env python3
"""Rewrites hot-code.ld, which has the linker put the code of a short run side by side.

The kernel pages a program in 64 KiB at a time, once for the command and again for its keeper.
Scattered over the static binary, that code takes a page fault for nearly every function. A list
that is out of date costs only speed.

It needs Linux, ptrace, and a Rust that links with lld.
"""

import bisect
import ctypes
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parent.parent
SCRIPT = REPOSITORY / "packaging/hot-code.ld"

TRACE_ME, SINGLE_STEP, DETACH, SET_OPTIONS = 0, 9, 17, 0x4200
FOLLOW_FORKS_AND_EXECS, KILL_WITH_TRACER = 0x1E, 0x100000
EXEC_EVENT = 4


class Section(NamedTuple):
    start: int
    size: int
    file: str
    name: str


def ptrace(request: int, pid: int, data: int = 0) -> None:
    call = ctypes.CDLL(None, use_errno=True).ptrace
    if call(*map(ctypes.c_long, (request, pid, 0, data))) == -1:
        raise OSError(ctypes.get_errno(), "ptrace failed")


def executed_addresses(argv: list[str]) -> set[int]:
    """Steps through the program and its children, each until it runs another program."""
    program = subprocess.Popen(argv, preexec_fn=lambda: ptrace(TRACE_ME, 0))
    os.waitpid(program.pid, 0)
    ptrace(SET_OPTIONS, program.pid, FOLLOW_FORKS_AND_EXECS | KILL_WITH_TRACER)
    ptrace(SINGLE_STEP, program.pid)
    addresses: set[int] = set()
    while True:
        pid, status = os.wait()
        if not os.WIFSTOPPED(status):
            if pid != program.pid:
                continue
            if status:
                raise SystemExit(f"{' '.join(argv)} failed")
            return addresses
        if status >> 16 == EXEC_EVENT:
            ptrace(DETACH, pid)
            continue
        addresses.add(int(Path(f"/proc/{pid}/syscall").read_text().split()[-1], 16))
        number = os.WSTOPSIG(status)
        ptrace(SINGLE_STEP, pid, 0 if number in (signal.SIGTRAP, signal.SIGSTOP) else number)


def code_sections(link_map: str) -> list[Section]:
    rows = re.findall(r"^ *(\w+) +\w+ +(\w+) +\d+ +(.+):\((\.text\S*)\)$", link_map, re.MULTILINE)
    sections = [Section(int(at, 16), int(size, 16), file, name) for at, size, file, name in rows]
    return sorted(section for section in sections if section.size)


def patterns(section: Section) -> list[str]:
    """Names the section without what differs between builds and machines."""
    if member := re.search(r"/(lib[a-z_]+)[^/]*\.a\((.+)\)$", section.file):
        # The C library picks one of several string functions by the processor.
        stem, *variant = re.split(r"-(?:avx|evex)", member[2], maxsplit=1)
        names = [f"{stem}-avx*", f"{stem}-evex*"] if variant else [stem]
        return [f"*/{member[1]}*.a:{name}(.text .text.*)" for name in names]
    if section.file.endswith(".rcgu.o"):
        hashes_and_back_references = r"Cs[0-9A-Za-z]+_|B[0-9A-Za-z]{0,2}_|\.\d+$"
        return [f"*({re.sub(f'(?:{hashes_and_back_references})+', '*', section.name)})"]
    return [f"*/{Path(section.file).name}(.text .text.*)"]


def placed(name: str, lines: list[str], where: str) -> str:
    return "\n".join([f"SECTIONS {{ {name} : {{", *lines, f"}} }} INSERT {where};\n"])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        link_map = Path(scratch, "map")
        build = [str(REPOSITORY / "scripts/build-static"), f"-Clink-arg=-Wl,-Map={link_map}"]
        binary = subprocess.check_output(build, text=True).strip()
        sections = code_sections(link_map.read_text())
    hot = set()
    for address in executed_addresses([binary, "run", "--", "/bin/true"]):
        section = sections[bisect.bisect(sections, address, key=lambda section: section.start) - 1]
        if 0 <= address - section.start < section.size:
            hot.add(section)
    lines = sorted({pattern for section in hot for pattern in patterns(section)})
    libraries = [line for line in lines if line.startswith("*/lib")]
    constants = [line.replace(".text .text.*", ".rodata") for line in libraries]
    SCRIPT.write_text(
        "/* Written by order_code.py. */\n"
        + placed(".text.hot", ["*(.iplt)", *lines], "BEFORE .text")
        + placed(".rodata.hot", ["*(.rodata..Lswitch*)", *constants], "BEFORE .rodata")
        # These 16 KiB would lie between variables that both processes write.
        + placed(".bss.cold", ["*/libc.a:pthread_keys.o(.bss)"], "AFTER .bss")
    )
    print(f"{len(hot)} sections, {sum(section.size for section in hot) // 1024} KiB")


if __name__ == "__main__":
    main()
