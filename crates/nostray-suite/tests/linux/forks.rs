//! Rules, for a process whose command line is not yet, or never becomes, its own.

use std::fs;

use nostray_suite::{LEAKED, QUICK, Script, TestDir, needs, sys, test_dir, wait_until};

/// The keeper looks between the fork and the exec in about half of all runs.
const ATTEMPTS: usize = 25;

/// A shell that has `mydaemon` in its command line, as has each of its forks until its exec.
fn launcher(dir: &TestDir, script: &str) -> Script {
    fs::write(dir.path("script"), script).unwrap();
    dir.program("sh").words("script mydaemon")
}

fn pid_in(dir: &TestDir, file: &str) -> u32 {
    dir.note(file).trim().parse().unwrap()
}

fn is_running(pid: u32) -> bool {
    sys::read_state(pid).is_some_and(|seen| seen.running)
}

/// Kills a process that the guard has rightly left running.
struct Spared(u32);

impl Drop for Spared {
    fn drop(&mut self) {
        if is_running(self.0) {
            sys::signal(self.0, libc::SIGKILL);
        }
    }
}

#[test]
fn fork_is_not_exempted_by_its_parents_command_line() {
    for option in ["--spare", "--allow"].repeat(ATTEMPTS) {
        let dir = test_dir!();
        let script = launcher(&dir, "exec 3>pid; sleep 30 & echo $! >&3");
        let run = dir
            .guard(&format!("{QUICK} {option} mydaemon"), script)
            .run();
        assert!(!is_running(pid_in(&dir, "pid")));
        assert_eq!(run.code(), LEAKED, "{option}");
    }
}

#[test]
fn fork_is_not_blamed_for_its_parents_command_line() {
    for _ in 0..ATTEMPTS {
        let dir = test_dir!();
        let script = launcher(&dir, "sleep 30 &");
        let guard = dir.guard(&format!("{QUICK} --only mydaemon"), script);
        assert_eq!(guard.run().code(), 0);
    }
}

#[test]
fn library_does_not_spare_a_fork_for_its_parents_command_line() {
    for _ in 0..ATTEMPTS {
        let dir = test_dir!();
        let mut command = launcher(&dir, "exec 3>pid; sleep 30 & echo $! >&3").command();
        let outcome = command.spare("mydaemon").spawn().unwrap().wait().unwrap();
        assert!(!is_running(pid_in(&dir, "pid")));
        assert_eq!(outcome.leaks().count(), 1);
    }
}

#[test]
fn daemon_is_spared_before_its_exec_and_behind_a_wrapper() {
    for start in ["sleep 30.5", "sh wrapper"].repeat(ATTEMPTS) {
        let dir = test_dir!();
        fs::write(dir.path("wrapper"), "exec sleep 30.5").unwrap();
        let script = launcher(&dir, &format!("exec 3>pid; {start} & echo $! >&3"));
        let run = dir.guard(&format!("{QUICK} --spare 30.5"), script).run();
        let daemon = Spared(pid_in(&dir, "pid"));
        assert!(is_running(daemon.0));
        assert_eq!(run.code(), 0);
    }
}

#[test]
fn member_that_becomes_another_program_during_the_grace_is_stopped() {
    let dir = test_dir!();
    // The root's trap lets the spared shell run its exec, and waits to see it end.
    let script = r#"
        mkfifo go
        sh -c 'read _ <go; exec sleep 30' mydaemon &
        echo $! >pid
        trap 'echo >go; wait; exit' TERM
        until grep -qs 'read _' /proc/$!/cmdline; do :; done
        kill -s KILL "$(cat owner)"
        wait"#;
    let mut owner = dir.program("sleep").word("30").bare().spawn().unwrap();
    fs::write(dir.path("owner"), owner.id().to_string()).unwrap();
    let options = format!("--grace 1d --spare mydaemon --owner {}", owner.id());
    let run = dir.guard(&options, launcher(&dir, script)).run();
    owner.wait().unwrap();
    let pid = pid_in(&dir, "pid");
    assert!(!is_running(pid));
    let entry = run.processes().iter().find(|entry| entry["pid"] == pid);
    assert_eq!(entry.unwrap()["verdict"], "stopped");
}

/// A subshell that waits on a pipe, and so never runs an exec.
const SUBSHELL: &str = "mkfifo never; (read -t 30 <>never; :) & echo $! >pid";

#[test]
fn subshell_is_not_the_program_that_its_script_mentions() {
    needs!("bash", "-c", "");
    let rule = "[[rule]]\ncommand = 'mydaemon'\naction = 'spare'\nreason = 'shared'";
    for (options, config) in [
        ("--spare mydaemon", ""),
        ("--allow mydaemon", ""),
        ("--only mydaemon", ""),
        ("", rule),
    ] {
        let dir = test_dir!();
        fs::write(dir.path("nostray.toml"), config).unwrap();
        let shell = dir.program("bash").words("-o pipefail -ec");
        let script = shell.word(format!(": mydaemon; {SUBSHELL}"));
        let run = dir.guard(&format!("{QUICK} {options}"), script).run();
        assert!(!is_running(pid_in(&dir, "pid")));
        assert_eq!(run.code(), LEAKED, "{options}{config}");
    }
}

#[test]
fn redis_is_spared_and_the_subshell_beside_it_is_not() {
    needs!("redis-server", "--version");
    let redis = "redis-server --port 0 --unixsocket socket --pidfile redis --daemonize yes";
    for is_root in [false, true] {
        let dir = test_dir!();
        let script = match is_root {
            true => dir.program("env").words(redis),
            false => dir
                .program("bash")
                .word("-c")
                .word(format!("{redis}; {SUBSHELL}")),
        };
        let run = dir
            .guard(&format!("{QUICK} --spare redis-server"), script)
            .run();
        wait_until("Redis has written its pid", || {
            dir.note("redis").ends_with('\n')
        });
        let server = Spared(pid_in(&dir, "redis"));
        assert!(is_running(server.0));
        assert!(is_root || !is_running(pid_in(&dir, "pid")));
        assert_eq!(run.code(), if is_root { 0 } else { LEAKED });
    }
}
