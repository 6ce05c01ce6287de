//! What a report says about the start of a leak, and what a strict scope counts as one.

use nostray_suite::{Guard, LEAKED, QUICK, Run, TestDir, needs, test_dir};
use serde_json::{Value, json};

const PLUGIN: &str = r#"
import json, os, socket, subprocess, sys
keeper = socket.socket(socket.AF_UNIX)
keeper.connect(os.environ["NOSTRAY_SOCKET"].replace("@", "\0", 1))
answers = keeper.makefile()
def ask(op, **request):
    keeper.sendall(json.dumps({"v": 1, "op": op, **request}).encode() + b"\n")
    return json.loads(answers.readline())
"#;

fn run_python(dir: &TestDir, options: &str, code: &str) -> Run {
    let python = dir.program("python3").word("-c");
    let script = python.word(format!("{PLUGIN}{code}"));
    Guard::new(dir, dir.guarded(options, &script)).run()
}

fn printed(run: &Run) -> Value {
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn strict_scope_gives_no_settle_and_counts_a_child_that_has_exited() {
    needs!("python3", "-c", "");
    let code = r#"
def test(**keys):
    scope = ask("begin", name="t", **keys)["scope"]
    child = subprocess.Popen(["true"])
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    ask("spawned", scope=scope, calls=[{"file": "/t.js", "line": 3, "pid": child.pid}])
    answer = ask("end", scope=scope, unawaited=[child.pid])
    return [(it["name"], it["origin"]["line"]) for it in answer["processes"]], answer["failed"]
results = [test(strict=True), test(), test(strict=True, allow=["true"]), test(strict=True, shared=[""])]
scope = ask("begin", name="t", strict=True)["scope"]
child = subprocess.Popen(["sleep", "30"])
answer = ask("end", scope=scope, unawaited=[child.pid])
print(json.dumps([*results, [it["argv"] for it in answer["processes"]]]))
"#;
    let dir = test_dir!();
    let run = run_python(&dir, "--settle 10m", code);
    let passes = json!([[], false]);
    let expected = json!([
        [[["true", 3]], true],
        passes,
        passes,
        passes,
        [["sleep", "30"]]
    ]);
    assert_eq!((printed(&run), run.code()), (expected, LEAKED));
}

#[test]
fn later_child_of_a_leak_that_was_left_running_is_no_new_leak() {
    needs!("python3", "-c", "");
    let code = r#"
scope = ask("begin", name="first")["scope"]
script = "read -r _; sleep 30 & echo; wait"
leak = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
first = ask("end", scope=scope)
scope = ask("begin", name="second")["scope"]
os.write(leak.stdin.fileno(), b"\n")
leak.stdout.readline()
print(json.dumps([len(it["processes"]) for it in (first, ask("end", scope=scope))]))
"#;
    let dir = test_dir!();
    let run = run_python(&dir, &format!("{QUICK} --on-leak warn"), code);
    assert_eq!((printed(&run), run.code()), (json!([1, 0]), 0));
    assert!(run.stderr.contains("1 leak"), "{}", run.stderr);
    assert!(!run.stderr.contains("descendant"), "{}", run.stderr);
}

#[test]
fn leak_with_no_test_has_its_start_and_the_parent_that_it_was_seen_under() {
    needs!("python3", "-c", "");
    let code = r#"
import time
before = time.time()
parent = subprocess.Popen(["sh", "-c", "sleep 30 & echo; read -r _"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
parent.stdout.readline()
ask("processes")
print(json.dumps([parent.pid, [time.strftime("%FT%T", time.gmtime(at)) for at in (before - 1, time.time() + 2)]]))
parent.stdin.close()
parent.wait()
"#;
    let dir = test_dir!();
    let run = run_python(&dir, QUICK, code);
    let (parent, [earliest, latest]): (u32, [String; 2]) =
        serde_json::from_value(printed(&run)).unwrap();
    let (_, start) = run.stderr.split_once("started at ").unwrap();
    assert!((&*earliest..&*latest).contains(&start), "{start}");
    assert!(
        start.contains(&format!("Z by pid {parent} (sh), which has exited")),
        "{start}"
    );
}

#[test]
fn leak_is_replaced_in_the_enclosing_fixture_but_not_in_a_later_one() {
    needs!("python3", "-c", "");
    let code = r#"
kept = []
def start():
    kept.append(subprocess.Popen(["sleep", f"3{len(kept)}"]))
def fails(scope):
    return ask("end", scope=scope)["failed"]
file = ask("begin", name="file", kind="fixture")["scope"]
test = ask("begin", name="test", parent=file)["scope"]
start()
results = [fails(test)]
start()
suite = ask("begin", name="suite", kind="fixture", parent=file)["scope"]
start()
results.append(fails(ask("begin", name="idle", parent=suite)["scope"]))
print(json.dumps([*results, fails(suite), fails(file)]))
"#;
    let dir = test_dir!();
    let run = run_python(&dir, QUICK, code);
    assert_eq!(printed(&run), json!([true, false, true, false]));
}
