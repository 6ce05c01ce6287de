"""Gives each page a copy of `project`, with the checkout's packages installed in it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from pages import CHECKOUT, HERE

NODE = CHECKOUT / "clients/node"


@pytest.fixture(scope="session")
def tools():
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if missing := [name for name in ("curl", "git", "make", "pgrep") if not shutil.which(name)]:
        give_up(f"the manual's examples need {', '.join(missing)}")
    tried = subprocess.run([CHECKOUT / "scripts/isolated", "true"], capture_output=True, text=True)
    if tried.returncode != 0:
        give_up(f"the manual's examples run only under scripts/isolated: {tried.stderr.strip()}")


@pytest.fixture(scope="session")
def rust_libraries(tmp_path_factory):
    """A file of arguments with which rustc finds the crates that the workspace has built."""
    arguments = []
    for line in Path(os.environ["CARGO_MESSAGES"]).read_text().splitlines():
        message = json.loads(line)
        name = message.get("target", {}).get("name")
        if name in ("nostray", "nostray_test", "tokio"):
            for library in (file for file in message["filenames"] if file.endswith(".rlib")):
                arguments += [f"--extern={name}={library}", f"-Ldependency={Path(library).parent}"]
    path = tmp_path_factory.mktemp("rust") / "arguments"
    path.write_text("\n".join(arguments))
    return path


@pytest.fixture
def folder():
    """pytest's own temporary folders have paths so long that `nostray ps` would shorten them."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        yield Path(name).resolve()


@pytest.fixture
def project(tools, folder):
    project = shutil.copytree(HERE / "project", folder / "app")
    (folder / "nostray").symlink_to(CHECKOUT)
    (folder / "node_modules").symlink_to(NODE / "node_modules")
    programs = project / "node_modules/.bin"
    programs.mkdir(parents=True)
    (programs.parent / "nostray").symlink_to(NODE)
    (programs / "nostray").symlink_to(os.environ["NOSTRAY_BIN"])
    # Mocha looks for a plugin from the folder that it really is in, so a link would not do.
    shutil.copytree(NODE / "node_modules/mocha", programs.parent / "mocha")
    (programs / "mocha").symlink_to("../mocha/bin/mocha.js")
    for name in ("jest", "tsx", "vitest"):
        (programs / name).symlink_to(NODE / "node_modules/.bin" / name)
    for name in ("SERVER", "SERVER-PACKAGE", "redis-server", "worker"):
        (programs / name).symlink_to(project / "stand-in")
    return project


@pytest.fixture
def environment(project, rust_libraries):
    home = project.parent / "home"
    home.mkdir()
    kept = ("GO", "CGO_", "RUSTUP_", "LD_", "NOSTRAY_BIN")
    path = [project / "node_modules/.bin", Path(sys.executable).parent, os.environ["PATH"]]
    return {
        **{name: value for name, value in os.environ.items() if name.startswith(kept)},
        "PATH": os.pathsep.join(map(str, path)),
        "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "HOME": str(home),
        "TMPDIR": str(home),
        "NOSTRAY_STATE_DIR": str(home),
        "RUST_LIBRARIES": str(rust_libraries),
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        # The other plugins in this environment slow pytest down, and one listens on a port.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "nostray.pytest_plugin",
        "npm_config_update_notifier": "false",
        "npm_config_offline": "true",
    }
