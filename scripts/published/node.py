"""The published Node suites. Few npm packages ship their tests, so some come from Debian."""

import json
import shutil
import subprocess
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path

from published.table import ROOT, Suite

CLIENT = ROOT / "clients/node"
DEBIAN = "http://deb.debian.org/debian trixie main"
DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"

# Downloads a source archive into the folder that it is given, and returns its path.
Download = Callable[[Path], Path]


def from_npm(package: str) -> Download:
    def download(folder: Path) -> Path:
        subprocess.run(["npm", "pack", "--silent", package], cwd=folder, check=True)
        return next(folder.glob("*.tgz"))

    return download


def from_debian(package: str, archive: str) -> Download:
    """Uses lists of its own, so it needs no root and leaves the system's apt as it is."""

    def download(folder: Path) -> Path:
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        (folder / "sources.list").write_text(f"deb-src [signed-by={DEBIAN_KEYS}] {DEBIAN}\n")
        settings = {
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": folder / "lists",
            "Dir::Cache": folder / "lists",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "source", "--download-only", package], cwd=folder, check=True)
        return next(folder.glob(archive))

    return download


def fetcher(download: Download, needs: Sequence[str]) -> Callable[[Path], None]:
    """Unpacks a suite as `source`, with only the development packages that its tests need."""

    def fetch(folder: Path) -> None:
        source = folder / "source"
        shutil.rmtree(source, ignore_errors=True)
        with tarfile.open(download(folder)) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
            (folder / archive.getnames()[0].split("/")[0]).rename(source)
        manifest = json.loads((source / "package.json").read_text())
        manifest.pop("devDependencies", None)
        (source / "package.json").write_text(json.dumps(manifest))
        install = ["npm", "install", "--loglevel=error", "--ignore-scripts", "--no-audit", *needs]
        subprocess.run(install, cwd=source, check=True)
        subprocess.run(["sh", "-c", ". ./setup.sh && tsc"], cwd=CLIENT, check=True)
        (source / "node_modules/nostray").symlink_to(CLIENT)

    return fetch


def mocha_suite(name: str, fetch: Callable[[Path], None], arguments: Sequence[str]) -> Suite:
    def command(_folder: Path, results: Path, is_guarded: bool) -> list[str]:
        plugin = ["--require=nostray/mocha"] if is_guarded else []
        reporter = ["--reporter=xunit", f"--reporter-option=output={results}"]
        return ["node", "node_modules/mocha/bin/mocha.js", *plugin, *reporter, *arguments]

    return Suite(name, fetch, command, "source")


def node_test_suite(name: str, fetch: Callable[[Path], None], files: Sequence[str]) -> Suite:
    def command(_folder: Path, results: Path, is_guarded: bool) -> list[str]:
        plugin = ["--import=nostray/node-test"] if is_guarded else []
        reporter = ["--test-reporter=junit", f"--test-reporter-destination={results}"]
        return ["node", *plugin, "--test", *reporter, *files]

    return Suite(name, fetch, command, "source")


NODE_SUITES = [
    mocha_suite(
        "workerpool",
        fetcher(
            from_debian("node-mocha", "*.orig-workerpool.tar.xz"),
            ["mocha@10.5.2", "find-process@1.4.7"],
        ),
        [
            *["--timeout=20s", "--exit", "test/Pool.test.js", "test/WorkerHandler.test.js"],
            # These depend on timing, and fail without the guard too.
            *["--invert", "--grep=termination.*handler .worker_thread|after master is killed"],
        ],
    ),
    mocha_suite(
        "flagged-respawn",
        fetcher(
            from_debian("node-flagged-respawn", "*.orig.tar.gz"),
            ["mocha@11.7.5", "expect@1.20.2", "v8flags@3.2.0"],
        ),
        ["--timeout=20s", "test/index.js"],
    ),
    node_test_suite(
        "pino",
        fetcher(
            from_npm("pino@10.4.0"),
            [
                "@matteo.collina/tspl@0.2.0",
                "execa@5.1.1",
                "flush-write-stream@2.0.0",
                "split2@4.2.0",
                "rimraf@6.0.1",
                "pino-pretty@13.0.0",
            ],
        ),
        [
            f"test/{name}.test.js"
            for name in ["broken-pipe", "exit", "stdout-protection", "syncfalse"]
        ],
    ),
    node_test_suite(
        "borp",
        fetcher(
            from_npm("borp@0.21.0"),
            [
                "@matteo.collina/tspl@0.1.1",
                "@reporters/silent@1",
                "@sinonjs/fake-timers@14.0.0",
                "desm@1.3.1",
                "semver@7.6.3",
                "typescript@5.9.3",
                "@types/node@24.0.14",
            ],
        ),
        ["test/cli-help.test.js", "test/timeout.test.js", "test/config.test.js"],
    ),
]
