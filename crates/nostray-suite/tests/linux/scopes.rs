//! The end of a test, where the keeper could be misled about who has been born, or as what.

use std::fs;

use nostray_suite::sys::sandbox::{CAP_SYS_ADMIN, is_root_with};
use nostray_suite::{Guard, LEAKED, QUICK, Script, TestDir, needs, skip_unless, test_dir};

/// Runs its second argument in a shell, in each of 20 tests that allow its first, and prints how many failed.
const PLUGIN: &str = r#"
import json, os, socket, subprocess, sys
keeper = socket.socket(socket.AF_UNIX)
keeper.connect(os.environ["NOSTRAY_SOCKET"].replace("@", "\0", 1))
answers = keeper.makefile()
def ask(**request):
    keeper.sendall(json.dumps({"v": 1, **request}).encode() + b"\n")
    return json.loads(answers.readline())
failed = 0
for _ in range(20):
    scope = ask(op="begin", name="t", allow=[sys.argv[1]])["scope"]
    subprocess.run(["bash", "-c", sys.argv[2]], check=True)
    failed += ask(op="end", scope=scope)["failed"]
print(failed)
"#;

fn tests(dir: &TestDir, allowed: &str, script: &str) -> Script {
    let plugin = dir.program("python3").word("-c").word(PLUGIN);
    dir.guarded(QUICK, &plugin.word(allowed).word(script))
}

#[track_caller]
fn assert_every_test_fails(dir: &TestDir, script: Script) {
    let run = Guard::new(dir, script).run();
    assert_eq!((run.stdout.trim(), run.code()), ("20", LEAKED));
}

#[test]
fn stale_load_average_hides_no_leak() {
    needs!("python3", "-c", "");
    skip_unless!(
        is_root_with(&[CAP_SYS_ADMIN]),
        "needs root, to mount a file"
    );
    let dir = test_dir!();
    fs::write(dir.path("stale"), "0.00 0.00 0.00 1/100 4711\n").unwrap();
    let mounting = dir.program("unshare").words("--mount sh -c");
    let mounting = mounting
        .word(r#"mount --bind stale /proc/loadavg && exec "$@""#)
        .word("sh");
    let tests = tests(&dir, "nothing", "sleep 30 &");
    assert_every_test_fails(&dir, tests.argv().iter().fold(mounting, Script::word));
}

#[test]
fn allowance_does_not_cover_a_subshell_whose_script_mentions_it() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let script = ": mydaemon; [ -p never ] || mkfifo never; (read -t 30 <>never; :) &";
    assert_every_test_fails(&dir, tests(&dir, "mydaemon", script));
}
