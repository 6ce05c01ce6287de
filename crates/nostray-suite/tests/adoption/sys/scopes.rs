//! What a plugin is told at the end of a test.

use nostray_suite::{LEAKED, QUICK, Run, TestDir, needs, test_dir};
use serde_json::Value;

use crate::support::leaking;

/// Runs its arguments inside a scope named `t`, as often as it is told, and prints the answers.
const PLUGIN: &str = r#"
import json, os, socket, subprocess, sys
keeper = socket.socket(socket.AF_UNIX)
address = os.environ["NOSTRAY_SOCKET"]
keeper.connect("\0" + address[1:] if address[0] == "@" else address)
answers = keeper.makefile()
def ask(**request):
    keeper.sendall(json.dumps({"v": 1, **request}).encode() + b"\n")
    return answers.readline()
for _ in range(int(sys.argv[1])):
    scope = json.loads(ask(op="begin", name="t"))["scope"]
    subprocess.run(sys.argv[2:], check=True)
    print(ask(op="end", scope=scope), end="")
"#;

fn run_scopes(dir: &TestDir, options: &str, times: &str) -> (Run, Vec<Value>) {
    let plugin = dir.program("python3").word("-c").word(PLUGIN).word(times);
    let leak = leaking(dir, "t/db?token=hunter");
    let script = leak
        .argv()
        .iter()
        .fold(plugin, |script, word| script.word(word));
    let run = dir.guard(&format!("{QUICK} {options}"), script).run();
    let answers = run
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    let answers = answers.collect();
    (run, answers)
}

#[test]
fn scopes_use_up_the_baseline_and_the_run_agrees() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let (run, answers) = run_scopes(&dir, "--baseline b --update-baseline", "1");
    run.assert_ended(0);
    assert_eq!(answers[0]["failed"], false);

    let (run, answers) = run_scopes(&dir, "--baseline b", "2");
    run.assert_ended(LEAKED);
    assert_eq!(
        (&answers[0]["failed"], &answers[0]["report"]),
        (&false.into(), &"".into())
    );
    assert_eq!(answers[1]["failed"], true);
    let mut found = [0, 1].map(|test| answers[test]["processes"][0].clone());
    // The leak that fails nothing was left until the run ended.
    assert_eq!(found[0]["fate"], "running");
    found[0]["fate"] = "terminated".into();
    assert_eq!(run.processes()[..], found);
}

#[test]
fn answer_is_masked() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let (run, answers) = run_scopes(&dir, "", "1");
    assert!(answers[0]["report"].as_str().unwrap().contains("token=***"));
    assert!(!run.stdout.contains("hunter"));
}
