//! The known processes. docs/configuration.md lists them for users.

use std::time::Duration;

use super::shape::Arguments;
use super::shape::Arguments::{All, First, Has, HasStart, Operand, PythonMain, Script};
use super::shape::Program;
use super::shape::Program::{Named, Titled, Versioned};
use super::{Known, KnownKind, Server};

pub const DOCKER: &str = "Docker client";

const JAVA: Program = Named(&["java", "javaw"]);
const NODE: Program = Named(&["node", "nodejs"]);
const GIT: Program = Named(&["git"]);
const DOTNET: Program = Named(&["dotnet"]);
const PYTHON: Program = Versioned(&["python", "pypy"]);

const DAEMON_ADVICE: &str =
    "a daemon that a test started is a leak: stop it in the test, or start it before the tests";
const GIT_ADVICE: &str = "Git's background upkeep was cut short, and may have left lock files: \
    set maintenance.auto=false and gc.auto=0 in repositories that tests make";

const fn row(name: &'static str, program: Program, arguments: Arguments, kind: KnownKind) -> Known {
    Known {
        name,
        program,
        arguments,
        kind,
        advice: match kind {
            KnownKind::Daemon => Some(DAEMON_ADVICE),
            _ => None,
        },
    }
}

const fn daemon(name: &'static str, program: Program, arguments: Arguments) -> Known {
    row(name, program, arguments, KnownKind::Daemon)
}

const fn finisher(seconds: u64) -> KnownKind {
    KnownKind::Finisher(Duration::from_secs(seconds))
}

impl Known {
    const fn with_advice(self, advice: &'static str) -> Self {
        Self {
            advice: Some(advice),
            ..self
        }
    }
}

#[rustfmt::skip]
pub static TABLE: [Known; 35] = [
    daemon("sccache", Named(&["sccache"]), Arguments::None),
    daemon("Gradle daemon", JAVA, Operand(&["org.gradle.launcher.daemon.bootstrap.GradleDaemon"])),
    daemon("Kotlin daemon", JAVA, Operand(&["org.jetbrains.kotlin.daemon.KotlinCompileDaemon"])),
    daemon("Bazel server", Titled("bazel(", ")"), Arguments::Any),
    daemon("Nx daemon", NODE, Script("nx/src/daemon/server/start.js")),
    daemon("Nx daemon", NODE, Script("nx/dist/src/daemon/server/start.js")),
    daemon("Watchman", Named(&["watchman"]), Has("--foreground")),
    daemon("Git credential cache", GIT, Operand(&["credential-cache--daemon"])),
    daemon("Git credential cache", Named(&["git-credential-cache--daemon"]), Arguments::Any),
    daemon("Git fsmonitor", GIT, All(&[Operand(&["fsmonitor--daemon"]), Has("run")])),
    daemon("Roslyn compiler server", Named(&["VBCSCompiler"]), Arguments::Any),
    daemon("Roslyn compiler server", DOTNET, Script("VBCSCompiler.dll")),
    daemon("MSBuild node", Named(&["MSBuild"]), All(&[Has("/nodemode:1"), Has("/nodeReuse:true")])),
    daemon("MSBuild node", DOTNET, All(&[Script("MSBuild.dll"), Has("/nodemode:1"), Has("/nodeReuse:true")])),
    row("MSVC PDB server", Named(&["mspdbsrv"]), Arguments::Any, KnownKind::CompilerHelper),
    row("MSVC telemetry", Named(&["vctip"]), Arguments::Any, KnownKind::CompilerHelper),

    row("Git maintenance", GIT, All(&[Operand(&["maintenance"]), Has("run"), Has("--auto")]), finisher(10))
        .with_advice(GIT_ADVICE),
    row("Git maintenance", GIT, All(&[Operand(&["gc"]), Has("--auto")]), finisher(10))
        .with_advice(GIT_ADVICE),
    row("Go telemetry", Program::Any, First("** telemetry **"), finisher(5))
        .with_advice("`go telemetry off` keeps Go's tools from starting it"),
    row("esbuild service", Named(&["esbuild"]), First("--service="), KnownKind::Service(Duration::from_secs(3))),
    row("Crashpad handler", Named(&["chrome_crashpad_handler", "crashpad_handler"]), Arguments::Any, finisher(3)),
    row("Windows Error Reporting", Named(&["WerFault"]), Has("-p"), KnownKind::Service(Duration::from_secs(5))),

    row("Python resource tracker", PYTHON,
        PythonMain(&["multiprocessing.resource_tracker", "multiprocess.resource_tracker", "billiard.semaphore_tracker"]), KnownKind::Janitor),
    row("Python fork server", PYTHON,
        PythonMain(&["multiprocessing.forkserver", "multiprocess.forkserver"]), KnownKind::Janitor),
    row("loky resource tracker", PYTHON,
        PythonMain(&["loky.backend.resource_tracker", "joblib.externals.loky.backend.resource_tracker"]), KnownKind::Janitor),

    row("loky worker", PYTHON,
        Operand(&["loky.backend.popen_loky_posix", "joblib.externals.loky.backend.popen_loky_posix"]), KnownKind::Shared),
    row("loky worker", PYTHON,
        PythonMain(&["loky.backend.popen_loky_win32", "joblib.externals.loky.backend.popen_loky_win32"]), KnownKind::Shared),

    row("GnuPG agent", Named(&["gpg-agent", "dirmngr", "keyboxd"]), Arguments::Any, KnownKind::PerUser(Server::GnuPg))
        .with_advice("gpg starts it on demand: run `gpgconf --kill all` afterwards, with the same GNUPGHOME"),
    row("SSH control master", Titled("ssh: ", " [mux]"), Arguments::Any, KnownKind::PerUser(Server::SshMaster))
        .with_advice("run `ssh -O exit HOST` afterwards, or pass `-o ControlPersist=no`"),
    row("tmux server", Named(&["tmux"]), Arguments::Any, KnownKind::PerUser(Server::Tmux))
        .with_advice("give it a socket of its own with `-L NAME`, and run `tmux -L NAME kill-server` afterwards"),
    row("Screen session", Titled("SCREEN", "SCREEN"), Arguments::Any, KnownKind::PerUser(Server::Screen))
        .with_advice("name it with `-S NAME`, and run `screen -S NAME -X quit` afterwards"),
    row("Emacs daemon", Versioned(&["emacs"]), HasStart(&["--daemon", "-daemon", "--bg-daemon"]), KnownKind::PerUser(Server::Emacs))
        .with_advice("name it with `--daemon=NAME`, and run `emacsclient -s NAME -e '(kill-emacs)'` afterwards"),
    row("adb server", Named(&["adb"]), Has("fork-server"), KnownKind::PerUser(Server::Adb))
        .with_advice("run `adb kill-server` afterwards, or `adb start-server` before the guard"),

    row("SSH agent", Named(&["ssh-agent"]), Arguments::Any, KnownKind::Leak)
        .with_advice("run `ssh-agent -k` afterwards, or start it as `ssh-agent COMMAND`"),
    row(DOCKER, Named(&["docker"]), Operand(&["run", "compose", "container", "start"]), KnownKind::Leak)
        .with_advice("only the client was stopped, and its container may still run: \
            pass `--rm --init --name NAME`, and run `docker rm -f NAME` afterwards"),
];
