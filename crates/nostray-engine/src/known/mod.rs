//! Processes that are known to outlive whatever started them, and what to do about each.

mod classifier;
mod servers;
mod shape;
mod table;

use std::time::Duration;

pub use classifier::{KnownRules, LeakRules};
use servers::Server;
use shape::{Arguments, Program};
pub use table::{DOCKER, TABLE};

use crate::text::program_name;

pub struct Known {
    pub name: &'static str,
    program: Program,
    arguments: Arguments,
    kind: KnownKind,
    /// What to tell a person who finds it in a report.
    pub advice: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum KnownKind {
    /// Other builds depend on it, so it is spared, unless a test started it.
    Daemon,
    /// A daemon that is spared even if a test started it. The compiler starts one unasked, for
    /// all of the user's builds, and a test has no way to stop it.
    CompilerHelper,
    /// A daemon if it uses the user's default socket or home, and otherwise a leak.
    PerUser(Server),
    /// It exits unaided, within this time.
    Finisher(Duration),
    /// A janitor that serves its parent across tests, and exits within this time of that parent.
    Service(Duration),
    Janitor,
    /// A worker of a pool that serves one test after another, and is closed when the runner exits.
    Shared,
    /// A leak like any other, but the table has advice for it.
    Leak,
}

/// The first row of [`TABLE`] that fits, and its index.
fn recognise(argv: &[String]) -> Option<(usize, &'static Known)> {
    let (title, arguments) = argv.split_first()?;
    let name = program_name(title);
    let fits = |known: &Known| known.program.fits(title, name) && known.arguments.fit(arguments);
    TABLE.iter().enumerate().find(|(_, known)| fits(known))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Class;

    /// Arguments are separated by `|`.
    fn name(line: &str) -> Option<&'static str> {
        let argv: Vec<String> = line.split('|').map(String::from).collect();
        recognise(&argv).map(|(_, known)| known.name)
    }

    #[test]
    fn every_row_recognises_its_process() {
        let samples = [
            "/home/a/.cargo/bin/sccache",
            "/jdk/bin/java|--add-opens|java.base/java.io=ALL-UNNAMED|-Xmx512m|-cp|g.jar|org.gradle.launcher.daemon.bootstrap.GradleDaemon|8.5",
            r"C:\jdk\bin\JAVA.EXE|-cp|k.jar|org.jetbrains.kotlin.daemon.KotlinCompileDaemon",
            "bazel(app)|-jar|A-server.jar",
            r"node.exe|C:\app\node_modules\nx\src\daemon\server\start.js",
            "/usr/bin/node|/app/node_modules/nx/dist/src/daemon/server/start.js",
            "/usr/bin/watchman|--foreground|--logfile=/l",
            "/usr/lib/git-core/git|credential-cache--daemon|/s",
            "git-credential-cache--daemon|/s",
            "git|-C|/repo|fsmonitor--daemon|run|--detach",
            "/sdk/Roslyn/bincore/VBCSCompiler|-pipename:x",
            "dotnet|exec|/sdk/Roslyn/bincore/VBCSCompiler.dll|-pipename:x",
            r"C:\VS\MSBuild.exe|/nologo|/nodemode:1|/nodeReuse:true",
            "dotnet|/sdk/MSBuild.dll|/nodemode:1|/nodeReuse:true",
            r"C:\VC\mspdbsrv.exe|-start|-spawn",
            r"C:\VC\VCTIP.EXE",
            "/usr/lib/git-core/git|maintenance|run|--auto|--quiet|--detach",
            "git|-c|a=b|gc|--auto|--quiet",
            "/usr/local/go/bin/go|** telemetry **",
            "/app/node_modules/@esbuild/linux-x64/bin/esbuild|--service=0.21.5|--ping",
            "/opt/chrome/chrome_crashpad_handler|--monitor-self",
            r"C:\Windows\system32\WerFault.exe|-u|-p|4120|-s|228",
            "python3.12|-B|-X|dev|-c|from multiprocessing.resource_tracker import main;main(5)",
            "Python|-c|import sys; from multiprocessing.forkserver import main; main(3, 4)",
            "pypy3|-c|from joblib.externals.loky.backend.resource_tracker import main; main(5)",
            "python3|-m|joblib.externals.loky.backend.popen_loky_posix|--process-name|LokyProcess-1",
            "python.exe|-c|from loky.backend.popen_loky_win32 import main; main(pipe_handle=5)",
            "gpg-agent|--homedir|/h|--daemon",
            "ssh: /tmp/control [mux]",
            "tmux|new|-d",
            "SCREEN|-dmS|build|make",
            "/usr/bin/emacs-29.1|--daemon",
            "adb|-L|tcp:5037|fork-server|server",
            "ssh-agent|-s",
            "docker|--context|x|run|--rm|redis",
        ];
        let places = samples.map(|line| {
            let argv: Vec<String> = line.split('|').map(String::from).collect();
            recognise(&argv).map(|(place, _)| place)
        });
        assert_eq!(places[..], Vec::from_iter((0..TABLE.len()).map(Some)));
    }

    #[test]
    fn what_windows_starts_unasked_is_no_leak_of_a_test() {
        let rules = LeakRules::for_tests(&Default::default(), Duration::ZERO);
        let class = |line: &str| {
            let argv: Vec<String> = line.split('|').map(String::from).collect();
            rules.classify(&argv, &mut |_| None, |_| None).class
        };
        assert_eq!(class("mspdbsrv.exe|-start|-spawn"), Class::Spared);
        assert_eq!(class("VCTIP.EXE"), Class::Spared);
        assert_eq!(class("WerFault.exe|-u|-p|4120|-s|228"), Class::Janitor);
        assert_eq!(class("sccache.exe"), Class::Suspect);
    }

    #[test]
    fn a_mention_of_a_known_process_is_not_one() {
        for line in [
            "sh|-c|sccache",
            "sh|-c|/usr/bin/sccache",
            "sccache|rustc|main.rs",
            "my-sccache",
            "sccache/server",
            "grep|org.gradle.launcher.daemon.bootstrap.GradleDaemon",
            "java|-cp|org.gradle.launcher.daemon.bootstrap.GradleDaemon|App",
            "java|App|org.gradle.launcher.daemon.bootstrap.GradleDaemon",
            "node|server.js|nx/src/daemon/server/start.js",
            "node|/app/lynx/src/daemon/server/start.js",
            "git|log|credential-cache--daemon",
            "git|gc",
            "screen|-r",
            "emacs|notes.txt",
            "bazel|build",
            "MSBuild.exe|/nodeReuse:true|app.sln",
            "sh|-c|from multiprocessing.resource_tracker import main;main(5)",
            "python|app.py|-c|from multiprocessing.resource_tracker import main;main(5)",
            "python|-c|import multiprocessing.resource_tracker, time; time.sleep(9)",
            "python|-c|from multiprocessing.spawn import spawn_main; spawn_main()",
            "esbuild|--serve|app.js",
            "",
            "é.exé",
        ] {
            assert_eq!(name(line), None, "{line}");
        }
    }
}
