//! The table of known processes, against the real programs. Each has a folder and an address of
//! its own, and ends by itself if a test is abandoned.

use std::net::TcpListener;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};

use nostray_suite::{LEAKED, ProcessId, QUICK, Run, Script, TestDir, needs, test_dir, wait_until};
use serde_json::Value;

use crate::support::{python, read, write};

pub fn shell(dir: &TestDir, script: &str) -> Script {
    dir.program("sh").word("-ec").word(script)
}

#[track_caller]
pub fn known<'a>(run: &'a Run, name: &str) -> &'a Value {
    let found = run
        .processes()
        .iter()
        .rfind(|process| process["known"] == name);
    found.expect("the report has the known process")
}

pub fn process_id(process: &Value) -> ProcessId {
    ProcessId::of(process["pid"].as_u64().unwrap().try_into().unwrap())
}

#[track_caller]
pub fn assert_all_gone(run: &Run) {
    assert!(
        !run.processes()
            .iter()
            .any(|process| process_id(process).is_running())
    );
}

/// Keeps a tool from the user's own settings, servers and repositories.
pub fn isolated<'a>(command: &'a mut Command, dir: &TestDir) -> &'a mut Command {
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
        .env("HOME", dir.as_path())
        .env("GIT_CONFIG_NOSYSTEM", "1")
}

fn run_isolated(dir: &TestDir, options: &str, script: &str) -> Run {
    let guard = dir.guard(&format!("{QUICK} {options}"), shell(dir, script));
    guard.with(|command| isolated(command, dir)).run()
}

/// Keeps the script's shell running until somebody connects to `socket` in the test directory.
/// Nothing is ever sent on that connection.
fn run_until_called(dir: &TestDir, options: &str, script: &str) -> (Run, UnixStream) {
    let listener = UnixListener::bind(dir.path("socket")).unwrap();
    listener.set_nonblocking(true).unwrap();
    let script = format!("{script}\nuntil [ -e go ]; do kill -0 $PPID; sleep 0.02; done");
    let guard = dir.guard(&format!("{QUICK} {options}"), shell(dir, &script));
    let running = guard.with(|command| isolated(command, dir)).start();
    let mut connection = None;
    wait_until("the program connects", || {
        connection = listener.accept().ok();
        connection.is_some()
    });
    dir.mark("go");
    (running.finish(), connection.unwrap().0)
}

/// In place of `sccache --start-server`, which has two races. In 0.4 it binds the socket only after
/// the start, and a server that calls before then exits. And the forks that detach the server may
/// still be exiting, with no command line to know them by, when a settle of 0 is over.
const AS_SERVER: &str =
    "SCCACHE_START_SERVER=1 SCCACHE_NO_DAEMON=1 SCCACHE_STARTUP_NOTIFY=\"$PWD/socket\"";

fn sccache(dir: &TestDir) -> String {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let folder = dir.path("cache");
    format!(
        "SCCACHE_SERVER_PORT={port} SCCACHE_DIR='{}' SCCACHE_IDLE_TIMEOUT=120 sccache",
        folder.display()
    )
}

#[test]
fn sccache_is_spared_and_mentioned_in_one_line() {
    needs!("sccache", "--version");
    let dir = test_dir!();
    let sccache = sccache(&dir);
    let script = format!("{AS_SERVER} {sccache} >/dev/null 2>&1 &");
    let (run, _connection) = run_until_called(&dir, "", &script);
    let server = process_id(known(&run, "sccache"));
    assert!(server.is_running());
    let mut stop = shell(&dir, &format!("{sccache} --stop-server")).bare();
    assert!(isolated(&mut stop, &dir).output().unwrap().status.success());
    wait_until("the server has stopped", || !server.is_running());

    assert_eq!((run.code(), &run.report["tree"]), (0, &"observed".into()));
    assert_eq!(run.stderr.lines().count(), 1);
    run.assert_says(&format!("pid {} (sccache)", server.pid));
}

#[test]
fn sccache_is_a_leak_inside_a_test_or_without_the_table() {
    needs!("sccache", "--version");
    for (options, variable, has_advice) in [
        ("", "NOSTRAY_TEST=t", true),
        ("--no-known", "", false),
        ("--config off.toml", "", false),
    ] {
        let dir = test_dir!();
        write(&dir, "off.toml", "known = false");
        let script = format!("{variable} {AS_SERVER} {} &", sccache(&dir));
        let (run, _connection) = run_until_called(&dir, options, &script);
        assert_all_gone(&run);
        assert_eq!(run.code(), LEAKED, "{options}");
        assert_eq!(
            run.stderr.contains("a daemon that a test started"),
            has_advice
        );
    }
}

#[test]
fn git_credential_cache_is_spared_with_a_warning_that_it_holds_our_output() {
    needs!("git", "--version");
    let dir = test_dir!();
    let cache = "git credential-cache --timeout 120 --socket \"$PWD/private/socket\"";
    let store =
        format!("printf 'url=https://a.invalid\\nusername=a\\npassword=b\\n' | {cache} store");
    let guard = dir.guard(QUICK, shell(&dir, &format!("exec 3>&1; {store}")));
    let run = guard
        .with(|it| isolated(it, &dir).stdout(Stdio::piped()))
        .run();
    let daemon = process_id(known(&run, "Git credential cache"));
    assert!(daemon.is_running());
    let mut stop = shell(&dir, &format!("{cache} exit")).bare();
    assert!(isolated(&mut stop, &dir).status().unwrap().success());
    wait_until("the daemon has stopped", || !daemon.is_running());

    assert_eq!(run.code(), 0);
    run.assert_says("still holds our stdout");
}

/// Leaves Git's maintenance at work on two packs, held up by a hook for this long after the root is gone.
fn run_maintenance(dir: &TestDir, options: &str, seconds: &str) -> Run {
    write(
        dir,
        "hooks/pre-auto-gc",
        format!(
            "#!/bin/sh\n: > hooked\nwhile kill -0 $ROOT 2>&-; do sleep 0.02; done\nexec sleep {seconds}\n"
        ),
    );
    super::set_mode(&dir.path("hooks/pre-auto-gc"), 0o755);
    let script = "
        export ROOT=$$
        git init -q .
        for n in 1 2; do
            git -c user.name=a -c user.email=a@a.invalid -c maintenance.auto=false commit -qm $n --allow-empty
            git repack -qd
        done
        git -c gc.autoPackLimit=1 -c gc.autoDetach=false -c core.hooksPath=hooks maintenance run --auto --task=gc &
        until [ -e hooked ]; do kill -0 $!; sleep 0.02; done";
    run_isolated(dir, options, script)
}

#[test]
fn git_maintenance_may_finish() {
    needs!("git", "--version");
    for options in ["", "--only something-else"] {
        let dir = test_dir!();
        assert_eq!(run_maintenance(&dir, options, "0.3").code(), 0);
        let packs = read(&dir, ".git/objects/info/packs");
        assert_eq!(packs.matches("P ").count(), 1, "it was cut short");
    }
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn git_maintenance_beyond_its_time_limit_is_a_leak_with_advice() {
    needs!("git", "--version");
    let run = run_maintenance(&test_dir!(), "", "120");
    assert_all_gone(&run);
    assert_eq!(run.code(), LEAKED);
    run.assert_says("maintenance.auto=false");
}

#[test]
fn gpg_agent_is_a_leak_whose_advice_works() {
    needs!("gpg-agent", "--version");
    let dir = test_dir!();
    let start = "export GNUPGHOME=\"$PWD\"; gpgconf --launch gpg-agent";
    let run = run_isolated(&dir, "", start);
    assert_all_gone(&run);
    assert_eq!(
        (run.code(), &known(&run, "GnuPG agent")["verdict"]),
        (LEAKED, &"leak".into())
    );
    run.assert_says("gpgconf --kill all");
    let cured = run_isolated(&dir, "--settle 1d", &format!("{start}; gpgconf --kill all"));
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
    let run = run_isolated(&test_dir!(), "", script);
    assert_all_gone(&run);
    assert_eq!(
        (run.code(), &known(&run, "esbuild service")["verdict"]),
        (0, &"allowed".into())
    );
    assert_eq!(
        run_isolated(&test_dir!(), "--no-known", script).code(),
        LEAKED
    );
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
        let dir = test_dir!();
        write(&dir, "main.py", MULTIPROCESSING);
        let script = dir.program("python3").word("main.py").words(arguments);
        let run = dir
            .guard("--settle 0 --grace 1d", script)
            .env("TMPDIR", dir.as_path())
            .run();
        assert_all_gone(&run);
        assert_eq!(run.code(), code, "{arguments}");
        for leak in run
            .processes()
            .iter()
            .filter(|process| process["verdict"] == "leak")
        {
            assert_eq!(leak["pid"].to_string(), read(&dir, "worker"));
        }
        assert_eq!(
            python(&dir, IS_UNLINKED, &read(&dir, "memory")),
            "unlinked\n"
        );
    }
}

#[test]
fn stopped_docker_client_gets_a_word_about_its_container() {
    needs!("sh", "-c", "docker --version | grep ^Docker");
    let dir = test_dir!();
    let script = "docker -H \"unix://$PWD/socket\" run none &";
    let (run, _connection) = run_until_called(&dir, "", script);
    assert_all_gone(&run);
    run.assert_says("its container may still run");
}
