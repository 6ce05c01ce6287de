//! Per-user servers, against the real programs. The guard gets a temporary home and temporary
//! socket folders, so the "default" server here is never the machine's own.

use std::fs;

use nostray_suite::{LEAKED, Run, TestDir, needs, test_dir, wait_until};

use super::known::{assert_all_gone, isolated, known, process_id, shell};
use super::set_mode;

const TMUX: &str = "-f /dev/null new -d sleep 120";

fn in_dir<'a>(
    command: &'a mut std::process::Command,
    dir: &TestDir,
) -> &'a mut std::process::Command {
    let folders = [
        ("TMUX_TMPDIR", dir.path("")),
        ("SCREENDIR", dir.path("screens")),
    ];
    isolated(command, dir).envs(folders).env_remove("STY")
}

fn run(dir: &TestDir, options: &str, script: &str) -> Run {
    for folder in ["private", ".gnupg"] {
        fs::create_dir(dir.path(folder)).unwrap();
        set_mode(&dir.path(folder), 0o700);
    }
    let guard = dir.guard(options, shell(dir, script));
    guard.with(|command| in_dir(command, dir)).run()
}

/// `stop` is a client, which finds the server only if that is at the default address.
#[track_caller]
fn assert_shared(name: &str, start: &str, stop: &str) {
    let dir = test_dir!();
    // The forks that detach a server may take a moment to exit.
    let run = run(&dir, "--settle 5s", start);
    let server = process_id(known(&run, name));
    let was_running = server.is_running();
    let stopped = in_dir(&mut shell(&dir, stop).bare(), &dir).status();
    assert!(was_running && stopped.unwrap().success());
    wait_until("the server has stopped", || !server.is_running());
    assert_eq!(run.code(), 0);
    run.assert_says(name);
}

#[track_caller]
fn assert_leaks(name: &str, script: &str) {
    let run = run(&test_dir!(), "--settle 0", script);
    assert_all_gone(&run);
    assert_eq!(run.code(), LEAKED, "{script}");
    assert_eq!(known(&run, name)["verdict"], "leak", "{script}");
}

#[test]
fn default_tmux_server_is_spared() {
    needs!("tmux", "-V");
    assert_shared("tmux server", &format!("tmux {TMUX}"), "tmux kill-server");
}

#[test]
fn tmux_server_is_a_leak_if_it_is_private_or_a_test_started_it() {
    needs!("tmux", "-V");
    for start in [
        "tmux -L mine",
        "tmux -S mine",
        "TMUX_TMPDIR=$PWD/private tmux",
        "NOSTRAY_TEST=t tmux",
    ] {
        assert_leaks("tmux server", &format!("{start} {TMUX}"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn tmux_client_is_a_leak_beside_its_spared_server() {
    needs!("tmux", "-V");
    let dir = test_dir!();
    let client = "tmux wait-for -S began \\; wait-for never & tmux wait-for began";
    let run = run(&dir, "--settle 0", &format!("tmux {TMUX}; {client}"));
    let stopped = in_dir(&mut shell(&dir, "tmux kill-server").bare(), &dir).status();
    for process in run.processes() {
        wait_until("tmux has stopped", || !process_id(process).is_running());
    }
    assert!(stopped.unwrap().success());
    assert_eq!(run.code(), LEAKED);
    run.assert_says("wait-for never");
}

#[test]
fn gpg_agent_is_spared_only_in_the_guards_own_home() {
    needs!("gpg-agent", "--version");
    let start = "gpgconf --launch gpg-agent";
    assert_shared("GnuPG agent", start, "gpgconf --kill all");
    let elsewhere = "export HOME=$PWD/private; mkdir -m 700 ~/.gnupg";
    assert_leaks("GnuPG agent", &format!("{elsewhere}; {start}"));
}

#[test]
fn screen_session_is_spared_in_the_default_folder() {
    needs!("sh", "-c", "command -v screen");
    let start = "screen -c /dev/null -dmS job sh -c ': > up; exec sleep 120'
        until [ -e up ]; do kill -0 $PPID; sleep 0.02; done";
    assert_shared("Screen session", start, "screen -S job -X quit");
}
