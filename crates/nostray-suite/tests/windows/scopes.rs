//! The scope protocol on its named pipe.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use nostray_suite::{LEAKED, QUICK, TestDir, test_dir};
use serde_json::Value;

const BEGIN: &str = r#"request=begun [ {"v":1,"op":"begin","name":"api::boots"} ]"#;
const END: &str = r#"request=ended [ {"v":1,"op":"end","scope":1} ]"#;

fn answer(dir: &TestDir, name: &str) -> Value {
    serde_json::from_str(&dir.note(name)).unwrap()
}

#[test]
fn scope_stops_its_orphan_and_leaves_an_earlier_member() {
    let dir = test_dir!();
    let orphan = "run [ detach [ name=leak hang ] ]";
    let steps =
        format!("name=root spawn [ name=earlier hang ] {BEGIN} {orphan} {END} ready await=leave");
    let guard = dir.guard(QUICK, dir.stray(&steps)).start_ready();
    dir.assert_only_running(&["root", "earlier"]);
    assert_eq!(answer(&dir, "ended")["failed"], true);
    dir.mark("leave");
    let run = guard.finish();
    run.assert_ended(LEAKED);
    assert_eq!(run.entry(dir.who("leak"))["test"], "api::boots");
    assert_eq!(run.entry(dir.who("earlier"))["test"], Value::Null);
}

#[test]
fn requests_in_one_write_are_answered_in_order() {
    let dir = test_dir!();
    let begin = r#"{"v":1,"op":"begin","name":"a"}"#;
    let script = dir.stray(&format!("request=last [ {begin} nonsense {begin} ]"));
    dir.guard("", script).run().assert_ended(0);
    assert_eq!(answer(&dir, "last")["scope"], 2);
}

#[test]
fn more_workers_than_the_backlog_are_served() {
    let dir = test_dir!();
    let script = dir.stray(&format!("run [ {BEGIN} ] ").repeat(18));
    dir.guard("", script).run().assert_ended(0);
    assert_eq!(answer(&dir, "begun")["scope"], 18);
}

#[test]
fn stranger_may_use_no_scope() {
    let dir = test_dir!();
    let script = dir.stray("print-env=NOSTRAY_SOCKET ready await=leave");
    let guard = dir.guard("", script).start_ready();
    let pipe = File::options()
        .read(true)
        .write(true)
        .open(dir.note("stdout").trim_end());
    let mut pipe = pipe.unwrap();
    pipe.write_all(b"{\"v\":1,\"op\":\"begin\",\"name\":\"a\"}\n")
        .unwrap();
    let lines = Vec::from_iter(BufReader::new(pipe).lines().map(Result::unwrap));
    assert!(
        lines.len() == 1 && lines[0].contains("only members"),
        "{lines:?}"
    );
    dir.mark("leave");
    guard.finish().assert_ended(0);
}
