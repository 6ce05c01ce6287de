"""Spawn and wait through the library, beside std."""

from lab import Lab, output_of, table

STD = "std::process::Command"


def measure(lab: Lab) -> None:
    runs = str(20 * lab.rounds(50))
    for host, mebibytes in ("a small host", "0"), ("a host with 1 GiB resident", "1024"):
        output = output_of([lab.host, mebibytes, "spawn", runs, "/bin/true"])
        pairs = [[int(time) / 1e6 for time in line.split()] for line in output.splitlines()]
        samples = dict(zip((STD, "nostray::Command"), zip(*pairs, strict=True), strict=True))
        table(f"spawn and wait from {host}", "ms", samples, STD)
