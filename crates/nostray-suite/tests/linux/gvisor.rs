//! What gVisor does differently, as far as Linux can imitate it. `scripts/test-gvisor` tries the real one.

use std::fs;
use std::sync::mpsc;

use nostray_suite::{FAILED, Guard, LEAKED, QUICK, Script, TIMED_OUT, needs, test_dir};
use serde_json::json;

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
    needs!("prlimit", "--version");
    let dir = test_dir!();
    let run = |options, steps| {
        let limited = dir.program("prlimit").word("--locks=1000");
        let guarded = dir.guarded(options, &dir.stray(steps));
        let guard = Guard::new(&dir, guarded.argv().iter().fold(limited, Script::word));
        guard.env(WITHOUT, "subreaper").run()
    };
    assert_eq!(run("--require-guard", "mark=ran").code(), FAILED);
    assert!(!dir.has("ran"));
    let run = run(QUICK, "exit=7");
    assert_eq!(run.code(), 7);
    run.assert_says("ran unguarded");
    run.assert_says("no tags");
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
    let ((send_path, path), (_running, end)) = (mpsc::channel(), mpsc::channel::<()>());
    std::thread::spawn(move || {
        send_path.send(fs::read_link("/proc/thread-self")).unwrap();
        let _ = end.recv();
    });
    let path = path.recv().unwrap().unwrap();
    let options = format!("--owner {}", path.file_name().unwrap().display());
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
    let mut stop = dir.nostray("stop dev --grace 50ms").bare();
    stop.env(WITHOUT, "peer");
    let stop = stop.env("NOSTRAY_STATE_DIR", dir.as_path());
    let answer = stop.output().unwrap();
    assert!(answer.status.success(), "{answer:?}");
    dir.assert_gone();
    guard.finish().assert_says("stopped on request");
}
