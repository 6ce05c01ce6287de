"""Adds Go modules to a folder that `GOPROXY=file://FOLDER`, or any web server, can serve.

usage: proxy.py FOLDER VERSION MODULE_FOLDER...
"""

import json
import re
import sys
import zipfile
from pathlib import Path


def add(proxy: Path, version: str, module: Path) -> None:
    """Takes only the files directly in the folder, since a subfolder is another module."""
    manifest = (module / "go.mod").read_bytes()
    path = manifest.decode().split()[1]
    # The protocol writes "A" as "!a", for file systems that ignore case.
    folder = proxy / re.sub("[A-Z]", lambda capital: "!" + capital[0].lower(), path) / "@v"
    folder.mkdir(parents=True)
    (folder / "list").write_text(version + "\n")
    (folder / f"{version}.info").write_text(json.dumps({"Version": version}))
    (folder / f"{version}.mod").write_bytes(manifest)
    with zipfile.ZipFile(folder / f"{version}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(module.iterdir()):
            if file.is_file():
                archive.write(file, f"{path}@{version}/{file.name}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    for module in sys.argv[3:]:
        add(Path(sys.argv[1]), sys.argv[2], Path(module))
