//! Real hangs, and the sentence that each gets.

use std::fs;

use nostray_suite::sys::Terminal;
use nostray_suite::{Guard, Run, Script, TestDir, needs, test_dir};

use crate::{cause_in, timed_out};

/// Each script ends itself if the test is abandoned.
pub fn python(dir: &TestDir, script: &str) -> Script {
    let prelude = "import fcntl, os, signal, time\nfrom subprocess import *\nsignal.alarm(300)\n";
    fs::write(dir.path("hang.py"), prelude.to_owned() + script).unwrap();
    // A version manager's `python3` may start the interpreter under any name.
    let name = "import os, sys; os.execv(sys.executable, ['python', 'hang.py'])";
    dir.program("python3").word("-c").word(name)
}

pub fn node(dir: &TestDir, file: &str, script: &str) -> Script {
    let prelude = "const { exec, spawn } = require('child_process');\n\
                   setTimeout(() => process.exit(9), 300_000).unref();\n";
    fs::write(dir.path(file), prelude.to_owned() + script).unwrap();
    dir.program("node")
}

#[track_caller]
fn assert_cause(dir: &TestDir, command: Script, expected: &str) -> Run {
    let guard = |after: &str| dir.guard(&format!("--grace 0 --timeout {after}"), command.clone());
    assert_cause_of(guard, expected)
}

/// A `*` in `expected` stands for any text.
#[track_caller]
fn assert_cause_of<'a>(guard: impl Fn(&str) -> Guard<'a>, expected: &str) -> Run {
    timed_out(guard, |report| {
        let cause = cause_in(&report["hang"]);
        let (start, end) = expected.split_once('*').unwrap_or((expected, expected));
        cause.starts_with(start) && cause.ends_with(end)
    })
}

#[test]
fn a_full_pipe_that_the_waiting_parent_does_not_read() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let run = assert_cause(
        &dir,
        python(&dir, "Popen(['seq', '1000000'], stdout=PIPE).wait()"),
        "seq 1000000 (pid N) is blocked on a full pipe that python (pid N) does not read, \
         and python waits for seq",
    );
    let [python, seq] = run.processes() else {
        panic!("expected two processes");
    };
    assert_eq!(python["waiting_for"]["kind"], "child");
    assert_eq!(python["waiting_for"]["pids"][0], seq["pid"]);
    assert_eq!(seq["waiting_for"]["kind"], "full_pipe");
    assert_eq!(seq["waiting_for"]["pids"][0], python["pid"]);
    run.assert_says("likely cause: seq 1000000");
    run.assert_says("└─ seq 1000000");
}

#[test]
fn an_orphan_that_holds_the_pipe_of_python() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    assert_cause(
        &dir,
        python(
            &dir,
            "run('sleep 300 & echo x', shell=True, capture_output=True)",
        ),
        "an orphan, sleep 300 (pid N), holds the pipe that python (pid N) reads",
    );
}

#[test]
fn an_orphan_that_holds_the_pipe_of_node() {
    needs!("node", "-e", "");
    let dir = test_dir!();
    let script = "exec('sleep 300 & echo x', () => {}); console.log('all passed')";
    assert_cause(
        &dir,
        node(&dir, "hang.js", script).word("hang.js"),
        "an orphan, sleep 300 (pid N), holds the pipe that node (pid N) reads",
    );
}

#[test]
fn a_stdin_that_the_parent_never_closes() {
    needs!("python3", "-c", "");
    needs!("node", "-e", "");
    let dir = test_dir!();
    for (parent, command) in [
        ("python", python(&dir, "Popen(['cat'], stdin=PIPE).wait()")),
        (
            "node",
            node(&dir, "hang.js", "spawn('cat')").word("hang.js"),
        ),
    ] {
        let expected = format!(
            "cat (pid N) is reading its stdin, which {parent} (pid N) has not closed, \
             and {parent} waits for cat"
        );
        assert_cause(&dir, command, &expected);
    }
}

#[test]
fn a_test_file_that_passes_and_leaves_a_server() {
    needs!("node", "-e", "require('node:test')");
    let dir = test_dir!();
    let script = "require('node:test')('passes', () => {
        const server = require('net').createServer().listen(0, '127.0.0.1', () =>
            require('fs').writeFileSync('port', `${server.address().port}`));
    })";
    let command = node(&dir, "a.test.js", script).words("--test a.test.js");
    let guard = |after: &str| dir.guard(&format!("--grace 0 --timeout {after}"), command.clone());
    timed_out(guard, |report| {
        let port = fs::read_to_string(dir.path("port")).unwrap_or_default();
        cause_in(&report["hang"]).ends_with(&format!(
            "a.test.js (pid N) listens on port {port} and is waiting for events, \
             and node (pid N) waits for node"
        ))
    });
}

#[test]
fn a_lock_that_a_process_outside_the_tree_holds() {
    needs!("python3", "-c", "");
    for call in ["flock", "lockf"] {
        let (outside, dir) = (test_dir!(), test_dir!());
        let file = dir.path("db.lock").display().to_string();
        let take = format!("file = open('{file}', 'w'); fcntl.{call}(file, fcntl.LOCK_EX)\n");
        let holder = python(
            &outside,
            &format!("{take}open('ready', 'w'); time.sleep(300)"),
        );
        let holder = Guard::new(&outside, holder).start_ready();
        let expected = format!(
            "python hang.py (pid N) is waiting for a lock on {file}, \
             which python (pid N, outside the tree) holds"
        );
        let run = assert_cause(&dir, python(&dir, &take), &expected);
        let waiting_for = &run.processes()[0]["waiting_for"];
        assert_eq!(waiting_for["file"], file);
        assert_eq!(waiting_for["pids"][0], holder.pid());
    }
}

#[test]
fn a_lock_whose_taker_has_exited() {
    needs!("flock", "--version");
    let dir = test_dir!();
    let script = "(flock 9; sleep 300 &) 9>db.lock; exec flock db.lock true";
    assert_cause(
        &dir,
        dir.program("sh").word("-c").word(script),
        "flock db.lock true (pid N) is waiting for a lock on */db.lock, which sleep (pid N) holds",
    );
}

#[test]
fn a_prompt_on_the_terminal() {
    let dir = test_dir!();
    let command = dir.program("sh").word("-c").word("read answer");
    let terminals = std::cell::RefCell::new(Vec::new());
    let guard = |after: &str| {
        let terminal = Terminal::open();
        let guard = dir.guard(&format!("--timeout {after}"), command.clone());
        let guard = guard.with(|command| terminal.attach(command));
        terminals.borrow_mut().push(terminal);
        guard
    };
    assert_cause_of(
        guard,
        "sh -c *(pid N) is waiting for input from the terminal",
    );
}

#[test]
fn a_stopped_process() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let script = "child = Popen(['sleep', '300']); child.send_signal(signal.SIGSTOP); child.wait()";
    assert_cause(
        &dir,
        python(&dir, script),
        "sleep 300 (pid N) is stopped, and python (pid N) waits for sleep",
    );
}

#[test]
fn a_stopped_command_whose_guard_has_stopped_with_it() {
    use std::os::unix::process::CommandExt;
    let dir = test_dir!();
    let command = dir.program("sh").word("-c").word("kill -STOP $$");
    let guard = |after: &str| {
        let guard = dir.guard(&format!("--timeout {after}"), command.clone());
        guard.with(|command| command.process_group(0))
    };
    assert_cause_of(guard, "sh -c *(pid N) is stopped");
}

#[test]
fn a_busy_loop() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let command = python(&dir, "while True: pass");
    let guard = |after: &str| dir.guard(&format!("--timeout {after}"), command.clone());
    timed_out(guard, |report| {
        let cause = cause_in(&report["hang"]);
        cause.starts_with("python hang.py (pid N) is ") && cause.contains(" a whole core")
    });
}

#[test]
fn a_large_tree_is_folded_around_the_cause() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    // The links give 40 children different names, so that they cannot be folded.
    let script = "import shutil
alike = [Popen(['sleep', '299']) for _ in range(3)]
for number in range(40):
    if not os.path.exists(f'nap{number}'): os.symlink(shutil.which('sleep'), f'nap{number}')
    Popen(['sleep', '300'], executable=f'./nap{number}')
children = [Popen(['sleep', '301']) for _ in range(9)]
children[4].wait()";
    let command = python(&dir, script);
    let guard = |after: &str| dir.guard(&format!("--grace 0 --timeout {after}"), command.clone());
    let cause = "sleep 301 (pid N) is sleeping on a timer, and python (pid N) waits for sleep";
    // Python also waits for each child as it starts it, so the cause may be right before all are there.
    let run = timed_out(guard, |report| {
        let processes = report["hang"]["processes"].as_array();
        cause_in(&report["hang"]) == cause && processes.is_some_and(|it| it.len() == 53)
    });
    let culprit = &run.report["hang"]["pids"][0];
    run.assert_says(&format!("─ sleep 301 (pid {culprit}): sleeping"));
    run.assert_says("and 10 like it");
    run.assert_says("more processes; --json lists them all");
    assert!(run.stderr.lines().count() < 45);
}
