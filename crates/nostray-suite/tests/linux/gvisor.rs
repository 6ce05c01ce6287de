//! What gVisor does differently, as far as Linux can imitate it. `scripts/test-gvisor` tries the real one.

use std::io;
use std::os::unix::process::CommandExt;
use std::sync::mpsc;

use nostray_suite::{FAILED, Guard, LEAKED, QUICK, TIMED_OUT, needs, test_dir};
use serde_json::{Value, json};

const WITHOUT: &str = "NOSTRAY_WITHOUT";

#[test]
fn lost_tag_is_reported_and_costs_no_proof() {
    let dir = test_dir!();
    let guard = dir.guard(QUICK, dir.stray("shape=daemon"));
    let run = guard.env(WITHOUT, "tag").run();
    run.assert_ended(LEAKED);
    assert_eq!(run.report["tree"], "confirmed");
    assert_eq!(run.report["lost"], json!(["tag"]));
}

#[test]
fn hard_limit_below_a_tag_leaves_no_guard_without_a_subreaper() {
    let dir = test_dir!();
    let lower_limit = || {
        let limit = libc::rlimit {
            rlim_cur: 1000,
            rlim_max: 1000,
        };
        // SAFETY: the limit outlives the call.
        match unsafe { libc::setrlimit(libc::RLIMIT_LOCKS, &limit) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    let run = |options, steps| {
        let guard = dir.guard(options, dir.stray(steps));
        // SAFETY: the closure makes one system call.
        let guard = guard.with(|command| unsafe { command.pre_exec(lower_limit) });
        guard.env(WITHOUT, "subreaper").run()
    };
    assert_eq!(run("--require-guard", "mark=ran").code(), FAILED);
    assert!(!dir.has("ran"));
    let run = run(QUICK, "exit=7");
    assert_eq!((run.code(), &run.report["tree"]), (7, &json!("unguarded")));
    assert_eq!(run.report["lost"], json!(["subreaper", "tag"]));
    assert!(run.stderr.contains("unguarded"), "{}", run.stderr);
}

#[test]
fn unguarded_timeout_still_stops_what_is_below_the_command() {
    nostray_suite::with_growing_timeout(|timeout| {
        let dir = test_dir!();
        let options = format!("{QUICK} --timeout {}ms", timeout.as_millis());
        let guard = dir.guard(&options, dir.stray("spawn [ deaf hang ] ready hang"));
        let run = guard.env(WITHOUT, "subreaper,tag").run();
        dir.has("ready").then(|| {
            run.assert_ended(TIMED_OUT);
            assert_eq!(run.report["tree"], "unguarded");
        })
    });
}

#[test]
fn thread_is_not_taken_for_a_process_without_pidfds() {
    let dir = test_dir!();
    let ((send_id, id), (_running, end)) = (mpsc::channel(), mpsc::channel::<()>());
    std::thread::spawn(move || {
        // SAFETY: `gettid` has no preconditions.
        send_id.send(unsafe { libc::gettid() }).unwrap();
        let _ = end.recv();
    });
    let options = format!("--owner {}", id.recv().unwrap());
    let guard = dir.guard(&options, dir.stray("mark=ran"));
    assert_eq!(guard.env(WITHOUT, "pidfd").run().code(), FAILED);
    assert!(!dir.has("ran"));
}

/// Connects from a second thread, leaks in a test, and prints whether the test failed.
const PLUGIN: &str = r#"
import json, os, socket, subprocess, threading
def test():
    keeper = socket.socket(socket.AF_UNIX)
    keeper.connect(os.environ["NOSTRAY_SOCKET"].replace("@", "\0", 1))
    answers = keeper.makefile()
    def ask(**request):
        keeper.sendall(json.dumps({"v": 1, **request}).encode() + b"\n")
        return json.loads(answers.readline())
    scope = ask(op="begin", name="t")["scope"]
    subprocess.Popen(["sleep", "30"])
    print(ask(op="end", scope=scope)["failed"])
threading.Thread(target=test).start()
"#;

#[test]
fn plugin_is_known_by_its_first_message() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let guard = dir.guard(QUICK, dir.program("python3").word("-c").word(PLUGIN));
    let run = guard.env(WITHOUT, "peer,tag").run();
    assert_eq!((run.stdout.trim(), run.code()), ("True", LEAKED));
}

#[test]
fn guard_is_known_by_its_first_answer() {
    let dir = test_dir!();
    let nostray = |line| {
        let command = Guard::new(&dir, line).env(WITHOUT, "peer");
        command.env("NOSTRAY_STATE_DIR", dir.as_path())
    };
    let fixture = dir.stray("shape=daemon ready hang");
    let guard = nostray(dir.guarded("--name dev", &fixture)).start_ready();
    let mut stop = dir.nostray("stop dev --grace 50ms --json").bare();
    stop.env(WITHOUT, "peer");
    let stop = stop.env("NOSTRAY_STATE_DIR", dir.as_path());
    let answer = stop.output().unwrap();
    assert!(answer.status.success(), "{answer:?}");
    dir.assert_gone();
    assert!(serde_json::from_slice::<Value>(&answer.stdout).is_ok());
    assert_eq!(guard.finish().report["ended_by"], "stop");
}
