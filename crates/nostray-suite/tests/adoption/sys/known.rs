//! The table of known processes, against the real programs. Each has a folder and an address of
//! its own, and ends by itself if a test is abandoned.

use std::net::TcpListener;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};

use nostray_suite::{LEAKED, QUICK, Run, Script, Stage, Witness, needs, stage, wait_until};
use serde_json::Value;

use crate::support::{python, read, write};

pub fn shell(stage: &Stage, script: &str) -> Script {
    stage.program("sh").word("-ec").word(script)
}

#[track_caller]
pub fn known<'a>(run: &'a Run, name: &str) -> &'a Value {
    let found = run
        .processes()
        .iter()
        .rfind(|process| process["known"] == name);
    found.expect("the report has the known process")
}

pub fn witness(process: &Value) -> Witness {
    Witness::of(process["pid"].as_u64().unwrap().try_into().unwrap())
}

#[track_caller]
pub fn assert_all_gone(run: &Run) {
    assert!(
        !run.processes()
            .iter()
            .any(|process| witness(process).is_running())
    );
}

/// Keeps a tool from the user's own settings, servers and repositories.
pub fn isolated<'a>(command: &'a mut Command, stage: &Stage) -> &'a mut Command {
    let prefixes = ["SCCACHE_", "GIT_", "GNUPG", "DOCKER_", "XDG_", "TMUX"];
    for (name, _) in std::env::vars_os() {
        if prefixes
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
        .env("HOME", stage.dir())
        .env("GIT_CONFIG_NOSYSTEM", "1")
}

fn run_isolated(stage: &Stage, options: &str, script: &str) -> Run {
    let guard = stage.guard(&format!("{QUICK} {options}"), shell(stage, script));
    guard.with(|command| isolated(command, stage)).run()
}

/// Keeps the script's shell running until somebody connects to `socket` in the stage's folder.
/// Nothing is ever sent on that connection.
fn run_until_called(stage: &Stage, options: &str, script: &str) -> (Run, UnixStream) {
    let listener = UnixListener::bind(stage.path("socket")).unwrap();
    listener.set_nonblocking(true).unwrap();
    let script = format!("{script}\nuntil [ -e go ]; do kill -0 $PPID; sleep 0.02; done");
    let guard = stage.guard(&format!("{QUICK} {options}"), shell(stage, &script));
    let running = guard.with(|command| isolated(command, stage)).start();
    let mut connection = None;
    wait_until("the program connects", || {
        connection = listener.accept().ok();
        connection.is_some()
    });
    stage.mark("go");
    (running.finish(), connection.unwrap().0)
}

/// In place of `sccache --start-server`, which has two races. In 0.4 it binds the socket only after
/// the start, and a server that calls before then exits. And the forks that detach the server may
/// still be exiting, with no command line to know them by, when a settle of 0 is over.
const AS_SERVER: &str =
    "SCCACHE_START_SERVER=1 SCCACHE_NO_DAEMON=1 SCCACHE_STARTUP_NOTIFY=\"$PWD/socket\"";

fn sccache(stage: &Stage) -> String {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let folder = stage.path("cache");
    format!(
        "SCCACHE_SERVER_PORT={port} SCCACHE_DIR='{}' SCCACHE_IDLE_TIMEOUT=120 sccache",
        folder.display()
    )
}

#[test]
fn sccache_is_spared_and_mentioned_in_one_line() {
    needs!("sccache", "--version");
    let stage = stage!();
    let sccache = sccache(&stage);
    let script = format!("{AS_SERVER} {sccache} >/dev/null 2>&1 &");
    let (run, _connection) = run_until_called(&stage, "", &script);
    let server = witness(known(&run, "sccache"));
    assert!(server.is_running());
    let mut stop = shell(&stage, &format!("{sccache} --stop-server")).bare();
    assert!(
        isolated(&mut stop, &stage)
            .output()
            .unwrap()
            .status
            .success()
    );
    wait_until("the server has stopped", || !server.is_running());

    assert_eq!((run.code(), &run.report["tree"]), (0, &"observed".into()));
    assert_eq!(run.stderr.lines().count(), 1);
    run.assert_says(&format!("pid {} (sccache)", server.pid));
}

#[test]
fn sccache_is_a_leak_inside_a_test_or_without_the_table() {
    needs!("sccache", "--version");
    for (options, variable, has_cure) in [
        ("", "NOSTRAY_TEST=t", true),
        ("--no-known", "", false),
        ("--config off.toml", "", false),
    ] {
        let stage = stage!();
        write(&stage, "off.toml", "known = false");
        let script = format!("{variable} {AS_SERVER} {} &", sccache(&stage));
        let (run, _connection) = run_until_called(&stage, options, &script);
        assert_all_gone(&run);
        assert_eq!(run.code(), LEAKED, "{options}");
        assert_eq!(
            run.stderr.contains("a daemon that a test started"),
            has_cure
        );
    }
}

#[test]
fn git_credential_cache_is_spared_with_a_warning_that_it_holds_our_output() {
    needs!("git", "--version");
    let stage = stage!();
    let cache = "git credential-cache --timeout 120 --socket \"$PWD/private/socket\"";
    let store =
        format!("printf 'url=https://a.invalid\\nusername=a\\npassword=b\\n' | {cache} store");
    let guard = stage.guard(QUICK, shell(&stage, &format!("exec 3>&1; {store}")));
    let run = guard
        .with(|it| isolated(it, &stage).stdout(Stdio::piped()))
        .run();
    let daemon = witness(known(&run, "Git credential cache"));
    assert!(daemon.is_running());
    let mut stop = shell(&stage, &format!("{cache} exit")).bare();
    assert!(isolated(&mut stop, &stage).status().unwrap().success());
    wait_until("the daemon has stopped", || !daemon.is_running());

    assert_eq!(run.code(), 0);
    run.assert_says("still holds our stdout");
}

/// Leaves Git's maintenance at work on two packs, held up by a hook for this long after the root is gone.
fn run_maintenance(stage: &Stage, options: &str, seconds: &str) -> Run {
    write(
        stage,
        "hooks/pre-auto-gc",
        format!(
            "#!/bin/sh\n: > hooked\nwhile kill -0 $ROOT 2>&-; do sleep 0.02; done\nexec sleep {seconds}\n"
        ),
    );
    super::set_mode(&stage.path("hooks/pre-auto-gc"), 0o755);
    let script = "
        export ROOT=$$
        git init -q .
        for n in 1 2; do
            git -c user.name=a -c user.email=a@a.invalid -c maintenance.auto=false commit -qm $n --allow-empty
            git repack -qd
        done
        git -c gc.autoPackLimit=1 -c gc.autoDetach=false -c core.hooksPath=hooks maintenance run --auto --task=gc &
        until [ -e hooked ]; do kill -0 $!; sleep 0.02; done";
    run_isolated(stage, options, script)
}

#[test]
fn git_maintenance_may_finish() {
    needs!("git", "--version");
    for options in ["", "--only something-else"] {
        let stage = stage!();
        assert_eq!(run_maintenance(&stage, options, "0.3").code(), 0);
        let packs = read(&stage, ".git/objects/info/packs");
        assert_eq!(packs.matches("P ").count(), 1, "it was cut short");
    }
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn git_maintenance_beyond_its_ceiling_is_a_leak_with_a_cure() {
    needs!("git", "--version");
    let run = run_maintenance(&stage!(), "", "120");
    assert_all_gone(&run);
    assert_eq!(run.code(), LEAKED);
    run.assert_says("maintenance.auto=false");
}

#[test]
fn gpg_agent_is_a_leak_whose_cure_works() {
    needs!("gpg-agent", "--version");
    let stage = stage!();
    let start = "export GNUPGHOME=\"$PWD\"; gpgconf --launch gpg-agent";
    let run = run_isolated(&stage, "", start);
    assert_all_gone(&run);
    assert_eq!(
        (run.code(), &known(&run, "GnuPG agent")["verdict"]),
        (LEAKED, &"leak".into())
    );
    run.assert_says("gpgconf --kill all");
    let cured = run_isolated(
        &stage,
        "--settle 1d",
        &format!("{start}; gpgconf --kill all"),
    );
    assert_eq!(cured.code(), 0);
}

#[test]
fn esbuild_service_is_never_blamed() {
    needs!("esbuild", "--version");
    // esbuild prints its version, and then serves until its input ends. A FIFO that it has open for
    // writing too never ends.
    let script = "mkfifo input
        NOSTRAY_TEST=t esbuild --service=$(esbuild --version) <> input > said &
        until [ -s said ]; do kill -0 $!; sleep 0.02; done";
    let run = run_isolated(&stage!(), "", script);
    assert_all_gone(&run);
    assert_eq!(
        (run.code(), &known(&run, "esbuild service")["verdict"]),
        (0, &"allowed".into())
    );
    assert_eq!(run_isolated(&stage!(), "--no-known", script).code(), LEAKED);
}

const MULTIPROCESSING: &str = r#"
import multiprocessing, os, pathlib, sys, time
from multiprocessing.shared_memory import SharedMemory

def work(started):
    started.send(os.getpid())
    time.sleep(120)

if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=[theirs])
    worker.start()
    pathlib.Path("worker").write_text(str(ours.recv()))
    pathlib.Path("memory").write_text(SharedMemory(create=True, size=1).name)
    if sys.argv[2] == "tidy":
        worker.kill()
        worker.join()
    os._exit(0)
"#;

const IS_UNLINKED: &str = r#"
import sys
from multiprocessing.shared_memory import SharedMemory
try:
    SharedMemory(sys.argv[1]).unlink()
except FileNotFoundError:
    print("unlinked")
"#;

#[test]
fn python_janitors_do_their_work_and_only_the_worker_is_blamed() {
    needs!("python3", "-c", "");
    for (arguments, code) in [
        ("spawn leak", LEAKED),
        ("forkserver leak", LEAKED),
        ("forkserver tidy", 0),
    ] {
        let stage = stage!();
        write(&stage, "main.py", MULTIPROCESSING);
        let script = stage.program("python3").word("main.py").words(arguments);
        let run = stage
            .guard("--settle 0 --grace 1d", script)
            .env("TMPDIR", stage.dir())
            .run();
        assert_all_gone(&run);
        assert_eq!(run.code(), code, "{arguments}");
        for leak in run
            .processes()
            .iter()
            .filter(|process| process["verdict"] == "leak")
        {
            assert_eq!(leak["pid"].to_string(), read(&stage, "worker"));
        }
        assert_eq!(
            python(&stage, IS_UNLINKED, &read(&stage, "memory")),
            "unlinked\n"
        );
    }
}

#[test]
fn stopped_docker_client_gets_a_word_about_its_container() {
    needs!("sh", "-c", "docker --version | grep ^Docker");
    let stage = stage!();
    let script = "docker -H \"unix://$PWD/socket\" run none &";
    let (run, _connection) = run_until_called(&stage, "", script);
    assert_all_gone(&run);
    run.assert_says("its container may still run");
}
