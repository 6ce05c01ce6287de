//! The control protocol, as `docs/control.md` describes it. Each conversation is also checked
//! against the schema.

use std::fs;

use nostray_suite::{Guard, QUICK, TestDir, needs, sys, test_dir};
use serde_json::{Value, json};

use crate::contain;
use crate::host::{CONTROL, Peer};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");

/// Checks each message against the one definition that applies to it. An answer may have only the
/// keys that the schema knows, so that a new key cannot go undocumented.
const VALIDATE: &str = r##"
import json, sys, jsonschema
load = lambda name: json.load(open(name, encoding="utf-8"))
control, report = (load(f"{sys.argv[1]}/{name}.schema.json") for name in ("control", "report"))
text = json.dumps(control).replace('"report.schema.json#', '"#').replace('"report.schema.json"', '"#/$defs/report"')
control = json.loads(text)
assert not control["$defs"].keys() & report["$defs"].keys()
definitions = {**control["$defs"], **report.pop("$defs"), "report": report}
jsonschema.Draft202012Validator.check_schema(control)
asked = {}
for message in load("traffic.json"):
    if "op" in message:
        name = "request"
        asked[message["id"]] = message["op"]
    elif "event" in message:
        name = message["event"] + "_event"
    elif "error" in message:
        name = "refusal"
    else:
        name = {"stop": "end", "wait": "end", "signal": "empty", "detach": "empty"}.get(asked[message["id"]], asked[message["id"]]) + "_answer"
    for schema in ({"$ref": f"#/$defs/{name}"}, control):
        jsonschema.Draft202012Validator({**schema, "$defs": definitions}).validate(message)
    assert name == "request" or message.keys() <= definitions[name]["properties"].keys(), message
"##;

#[track_caller]
fn assert_matches_schema(dir: &TestDir, host: &Peer) {
    needs!("python3", "-c", "import jsonschema");
    fs::write(dir.path("traffic.json"), json!(host.traffic).to_string()).unwrap();
    let validate = dir.program("python3").word("-c").word(VALIDATE).word(DOCS);
    assert!(validate.bare().status().unwrap().success());
}

fn controlled<'a>(dir: &'a TestDir, options: &str, steps: &str) -> Guard<'a> {
    contain(
        dir,
        &format!("{CONTROL} {QUICK} {options}"),
        dir.stray(steps),
    )
}

#[test]
fn ready_tells_a_member_from_a_stranger() {
    let dir = test_dir!();
    let guard = controlled(&dir, "", "detach [ listen=port hang ] ready hang");
    let (mut host, guard) = Peer::owning(&dir, guard);
    dir.wait_ready();
    let ours: u16 = dir.note("port").parse().unwrap();
    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let theirs = stranger.local_addr().unwrap().port();
    let state = |host: &mut Peer, port: u16, forwarded: bool| {
        let answer = host.ask(json!({ "op": "ready", "port": port, "forwarded": forwarded }));
        answer["readiness"]["state"].clone()
    };
    assert_eq!(state(&mut host, ours, false), "ready");
    assert_eq!(state(&mut host, theirs, false), "taken");
    assert_eq!(state(&mut host, theirs, true), "ready");
    let free = nostray_suite::free_port();
    assert_eq!(state(&mut host, free, true), "waiting");
    host.ask(json!({ "op": "stop" }));
    assert_eq!(state(&mut host, ours, false), "ended");
    assert_matches_schema(&dir, &host);
    drop(host);
    guard.finish().assert_left_nothing();
}

#[test]
fn host_looks_signals_and_stops() {
    let dir = test_dir!();
    let steps = "name=root detach [ name=server listen=port deaf hang ] log-signals=log ready hang";
    let (mut host, guard) = Peer::owning(&dir, controlled(&dir, "", steps));
    assert_eq!(host.receive().unwrap()["pid"], dir.who("root").pid);
    dir.wait_ready();
    assert_eq!(host.state(), "running");
    let listed = host.ask(json!({ "op": "processes" }));
    assert_eq!(listed["processes"][1]["pid"], dir.who("server").pid);
    assert_eq!(
        listed["processes"][1]["ports"][0].to_string(),
        dir.note("port")
    );
    assert!(host.ask(json!({ "op": "signal", "signal": "NONE" }))["error"].is_string());
    host.ask(json!({ "op": "signal", "signal": "SIGUSR1" }));
    nostray_suite::wait_until("the signal has come", || {
        fs::read(dir.path("log")).unwrap() == [libc::SIGUSR1 as u8]
    });

    let stop = json!({ "op": "stop", "eof_wait_ms": 1, "signal": 2, "grace_ms": 1 });
    let report = host.ask(stop)["report"].clone();
    dir.assert_gone();
    assert_eq!(report["tree"], sys::best_verdict_name());
    assert_eq!(report["ended_by"], "stop");
    assert_eq!(host.event("finished")["report"], report);
    assert_eq!(host.event("exited")["signal"], libc::SIGKILL);
    while host.receive().is_some() {}
    guard.finish();
    assert_matches_schema(&dir, &host);
}

#[test]
fn held_tree_outlasts_the_command_until_the_host_waits() {
    let dir = test_dir!();
    let guard = controlled(&dir, "--hold", "detach [ name=daemon hang ] exit=3");
    let (mut host, guard) = Peer::owning(&dir, guard);
    assert_eq!(host.event("exited")["code"], 3);
    assert_eq!(host.state(), "exited");
    dir.assert_only_running(&["daemon"]);
    let answer = host.ask(json!({ "op": "wait" }));
    dir.assert_gone();
    assert_eq!(answer["report"]["processes"][0]["verdict"], "leak");
    host.stream.shutdown(std::net::Shutdown::Both).unwrap();
    guard.finish().assert_ended(3);
    assert_matches_schema(&dir, &host);
}

#[test]
fn detached_tree_runs_on() {
    let dir = test_dir!();
    let (mut host, guard) = Peer::owning(
        &dir,
        controlled(
            &dir,
            "",
            "detach [ name=daemon hang ] ready await=leave exit=7",
        ),
    );
    dir.wait_ready();
    assert_eq!(host.ask(json!({ "op": "detach" }))["error"], Value::Null);
    host.stream.shutdown(std::net::Shutdown::Both).unwrap();
    dir.mark("leave");
    assert_eq!(guard.finish().code(), 7);
    dir.assert_only_running(&["daemon"]);
    assert_matches_schema(&dir, &host);
}

#[cfg(unix)]
#[test]
fn after_a_detach_a_signal_of_stop_on_is_passed_on() {
    let dir = test_dir!();
    let (mut host, guard) = Peer::owning(&dir, controlled(&dir, "--stop-on TERM", "ready hang"));
    dir.wait_ready();
    assert_eq!(host.ask(json!({ "op": "detach" }))["error"], Value::Null);
    sys::signal(guard.pid(), libc::SIGTERM);
    guard.finish();
    dir.assert_gone();
}

#[cfg(unix)]
#[test]
fn after_a_detach_the_keepers_death_stops_nothing() {
    let dir = test_dir!();
    let (mut host, guard) = Peer::owning(&dir, controlled(&dir, "", "name=root ready hang"));
    dir.wait_ready();
    assert_eq!(host.ask(json!({ "op": "detach" }))["error"], Value::Null);
    let root = nostray::Process::of(dir.who("root").pid).unwrap();
    sys::signal(root.describe().unwrap().ppid, libc::SIGKILL);
    assert_eq!(guard.finish().code(), 125);
    dir.assert_only_running(&["root"]);
}

#[test]
fn missing_program_is_an_event() {
    let dir = test_dir!();
    let (mut host, guard) = Peer::owning(&dir, contain(&dir, CONTROL, dir.program("./missing")));
    let event = host.event("error");
    assert_eq!(
        (&event["code"], &event["errno"]),
        (&json!("ENOENT"), &json!(libc::ENOENT))
    );
    let run = guard.finish();
    assert_eq!((run.code(), &*run.stderr), (127, ""));
    assert_matches_schema(&dir, &host);
}

#[test]
fn host_that_stops_sending_ends_the_tree_and_still_gets_the_report() {
    let dir = test_dir!();
    let (mut host, guard) = Peer::owning(&dir, controlled(&dir, "", "shape=detached ready hang"));
    dir.wait_ready();
    host.stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(host.event("finished")["report"]["ended_by"], "owner");
    dir.assert_gone();
    guard.finish();
    assert_matches_schema(&dir, &host);
}

#[test]
fn client_on_the_page_works() {
    needs!("python3", "-c", "");
    let page = fs::read_to_string(format!("{DOCS}/control.md")).unwrap();
    let (_, rest) = page.split_once("```python\n").unwrap();
    let (client, _) = rest.split_once("```").unwrap();
    let dir = test_dir!();
    let program = format!("{:?}", dir.nostray("").argv()[0]);
    let client = client.replace("\"nostray\"", &program);
    let run = Guard::new(&dir, dir.program("python3").word("-c").word(client)).run();
    assert_eq!(run.code(), 0);
    assert_eq!(run.stdout.lines().last(), Some(&*sys::best_verdict_name()));
}
