//! `--test-timeout`, with a script in the place of a plugin.

use std::fs;

use nostray_suite::{Script, TestDir, needs, test_dir};

use crate::causes::python;
use crate::{cause_in, timed_out};

const PLUGIN: &str = r#"
import json, socket
def connect():
    keeper = socket.socket(socket.AF_UNIX)
    keeper.connect(os.environ["NOSTRAY_SOCKET"].replace("@", "\0", 1))
    answers = keeper.makefile()
    def ask(op, **request):
        keeper.sendall(json.dumps({"v": 1, "op": op, **request}).encode() + b"\n")
        return json.loads(answers.readline()).get("scope")
    return ask
"#;

pub fn plugin(dir: &TestDir, script: &str) -> Script {
    python(dir, &format!("{PLUGIN}{script}"))
}

#[test]
fn it_names_the_test_and_says_why_that_hung() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let script = "ask = connect(); ask('begin', name='t::slow'); run(['sleep', '300'])";
    let command = plugin(&dir, script);
    let guard = |after: &str| {
        fs::write(
            dir.path("nostray.toml"),
            format!("test-timeout = '{after}'"),
        )
        .unwrap();
        dir.guard("--trust-config --junit junit.xml", command.clone())
    };
    let run = timed_out(guard, |it| cause_in(&it["hang"]).starts_with("sleep 300"));
    assert_eq!(run.report["ended_by"], "test-timeout");
    assert_eq!(run.report["timed_out_test"], "t::slow");
    run.assert_says("t::slow timed out after");
    let junit = fs::read_to_string(dir.path("junit.xml")).unwrap();
    assert!(junit.contains(r#"<testcase name="t::slow""#), "{junit}");
}

/// Each of the others is older than the last test, so it would reach the limit first.
#[test]
fn only_a_test_that_is_running_counts() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let script = "
if os.fork() == 0:
    ask = connect()
    ask('begin', name='crashed')
    if os.fork() == 0:
        time.sleep(300)  # This child keeps the connection open.
    os._exit(0)
os.wait()
ask = connect()
ask('end', scope=ask('begin', name='ended'))
ask('pause', scope=ask('begin', name='paused'))
ask('begin', name='session', kind='fixture')
ask('begin', name='hung')
open('reached', 'w')
time.sleep(300)";
    let command = plugin(&dir, script);
    let guard = |after: &str| {
        let _ = fs::remove_file(dir.path("reached"));
        dir.guard(&format!("--test-timeout {after}"), command.clone())
    };
    timed_out(guard, |report| report["timed_out_test"] == "hung");
    assert!(dir.has("reached"));
}

/// The pytest plugin closes its connection during each test once `psutil` has been imported.
#[test]
fn a_test_counts_while_its_plugin_has_no_connection() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let command = plugin(&dir, "connect()('begin', name='hung'); time.sleep(20)");
    let run = dir.guard("--test-timeout 1s", command).run();
    assert_eq!(run.report["timed_out_test"], "hung");
}

#[test]
fn without_a_plugin_it_says_that_it_had_no_effect() {
    let dir = test_dir!();
    let run = dir.guard("--test-timeout 1d", dir.stray("exit=0")).run();
    run.assert_ended(0);
    run.assert_says("--test-timeout had no effect");
}
