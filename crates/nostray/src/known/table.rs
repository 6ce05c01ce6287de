//! The known processes. docs/configuration.md lists them for users.

use std::time::Duration;

use super::shape::Arguments::{self, All, First, Has, HasStart, Operand, PythonMain, Script};
use super::shape::Program::{self, Named, Titled, Versioned};
use super::{Habit, Known, Server};

pub const DOCKER: &str = "Docker client";

const JAVA: Program = Named(&["java", "javaw"]);
const NODE: Program = Named(&["node", "nodejs"]);
const GIT: Program = Named(&["git"]);
const DOTNET: Program = Named(&["dotnet"]);
const PYTHON: Program = Versioned(&["python", "pypy"]);

const DAEMON_CURE: &str =
    "a daemon that a test started is a leak: stop it in the test, or start it before the tests";
const GIT_CURE: &str = "Git's background upkeep was cut short, and may have left lock files: \
    set maintenance.auto=false and gc.auto=0 in repositories that tests make";

const fn row(name: &'static str, program: Program, arguments: Arguments, habit: Habit) -> Known {
    Known {
        name,
        program,
        arguments,
        habit,
        cure: match habit {
            Habit::Daemon => Some(DAEMON_CURE),
            _ => None,
        },
    }
}

const fn daemon(name: &'static str, program: Program, arguments: Arguments) -> Known {
    row(name, program, arguments, Habit::Daemon)
}

const fn finisher(seconds: u64) -> Habit {
    Habit::Finisher(Duration::from_secs(seconds))
}

impl Known {
    const fn cured_by(self, cure: &'static str) -> Self {
        Self {
            cure: Some(cure),
            ..self
        }
    }
}

#[rustfmt::skip]
pub static TABLE: [Known; 32] = [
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
    daemon("MSVC PDB server", Named(&["mspdbsrv"]), Arguments::Any),
    daemon("MSVC telemetry", Named(&["vctip"]), Arguments::Any),

    row("Git maintenance", GIT, All(&[Operand(&["maintenance"]), Has("run"), Has("--auto")]), finisher(10))
        .cured_by(GIT_CURE),
    row("Git maintenance", GIT, All(&[Operand(&["gc"]), Has("--auto")]), finisher(10))
        .cured_by(GIT_CURE),
    row("Go telemetry", Program::Any, First("** telemetry **"), finisher(5))
        .cured_by("`go telemetry off` keeps Go's tools from starting it"),
    row("esbuild service", Named(&["esbuild"]), First("--service="), Habit::Service(Duration::from_secs(3))),
    row("Crashpad handler", Named(&["chrome_crashpad_handler", "crashpad_handler"]), Arguments::Any, finisher(3)),

    row("Python resource tracker", PYTHON,
        PythonMain(&["multiprocessing.resource_tracker", "multiprocess.resource_tracker"]), Habit::Janitor),
    row("Python fork server", PYTHON,
        PythonMain(&["multiprocessing.forkserver", "multiprocess.forkserver"]), Habit::Janitor),
    row("loky resource tracker", PYTHON,
        PythonMain(&["loky.backend.resource_tracker", "joblib.externals.loky.backend.resource_tracker"]), Habit::Janitor),

    row("GnuPG agent", Named(&["gpg-agent", "dirmngr", "keyboxd"]), Arguments::Any, Habit::PerUser(Server::GnuPg))
        .cured_by("gpg starts it on demand: run `gpgconf --kill all` afterwards, with the same GNUPGHOME"),
    row("SSH control master", Titled("ssh: ", " [mux]"), Arguments::Any, Habit::PerUser(Server::SshMaster))
        .cured_by("run `ssh -O exit HOST` afterwards, or pass `-o ControlPersist=no`"),
    row("tmux server", Named(&["tmux"]), Arguments::Any, Habit::PerUser(Server::Tmux))
        .cured_by("give it a socket of its own with `-L NAME`, and run `tmux -L NAME kill-server` afterwards"),
    row("Screen session", Titled("SCREEN", "SCREEN"), Arguments::Any, Habit::PerUser(Server::Screen))
        .cured_by("name it with `-S NAME`, and run `screen -S NAME -X quit` afterwards"),
    row("Emacs daemon", Versioned(&["emacs"]), HasStart(&["--daemon", "-daemon", "--bg-daemon"]), Habit::PerUser(Server::Emacs))
        .cured_by("name it with `--daemon=NAME`, and run `emacsclient -s NAME -e '(kill-emacs)'` afterwards"),
    row("adb server", Named(&["adb"]), Has("fork-server"), Habit::PerUser(Server::Adb))
        .cured_by("run `adb kill-server` afterwards, or `adb start-server` before the guard"),

    row("SSH agent", Named(&["ssh-agent"]), Arguments::Any, Habit::Leak)
        .cured_by("run `ssh-agent -k` afterwards, or start it as `ssh-agent COMMAND`"),
    row(DOCKER, Named(&["docker"]), Operand(&["run", "compose", "container", "start"]), Habit::Leak)
        .cured_by("only the client was stopped, and its container may still run: \
            pass `--rm --init --name NAME`, and run `docker rm -f NAME` afterwards"),
];
