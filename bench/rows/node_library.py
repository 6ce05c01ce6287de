"""Spawn and wait through the Node library. The target is at most 1.2 times execa."""

import json

import node_peers
from lab import Lab, output_of, table


def measure(lab: Lab) -> None:
    if not node_peers.prepare():
        print(f"({node_peers.MISSING})")
        return
    runs = str(20 * lab.rounds(50))
    samples = output_of(["node", str(node_peers.FOLDER / "spawn.mjs"), runs, lab.nostray])
    table("run /bin/true from Node", "ms", json.loads(samples), "execa")
