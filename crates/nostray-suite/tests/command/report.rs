//! What the JSON report and the text on stderr say.

use std::fs;
use std::process::Stdio;

use nostray_suite::{Guard, LEAKED, QUICK, skip_unless, sys, test_dir};
use serde_json::{Value, json};

#[test]
fn clean_run_has_every_key() {
    let dir = test_dir!();
    let script = dir.stray("tag=clean");
    let command: Vec<_> = script
        .argv()
        .iter()
        .map(|word| word.to_str().unwrap().to_owned())
        .collect();
    let report = dir.guard("", script).run().report;
    let expected = json!({
        "schema": 1, "command": command, "ended_by": "exit", "status": {"code": 0, "signal": null},
        "tree": sys::best_verdict_name(), "forgiven": 0, "unreaped": 0, "processes": [],
    });
    assert!(sys::lacks_nothing(&report["lost"]), "{report}");
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&report[key], value, "{key}");
    }
}

#[test]
fn leak_is_described() {
    let dir = test_dir!();
    let run = dir
        .guard(
            QUICK,
            dir.stray("detach [ name=server detach [ name=worker cd=data tag=busy hang ] hang ]"),
        )
        .run();
    let worker = run.entry(dir.who("worker"));
    assert_eq!(worker["ppid"], dir.who("server").pid);
    assert_eq!(
        worker["cwd"].as_str().map(std::path::Path::new),
        Some(&*dir.path("data"))
    );
    assert!(
        worker["argv"]
            .as_array()
            .unwrap()
            .ends_with(&[json!("tag=busy"), json!("hang")])
    );
    assert!(worker["age_ms"].is_u64());
    assert_eq!(
        (&worker["ports"], &worker["holds"]),
        (&json!([]), &json!([]))
    );
    assert_eq!(
        (&worker["test"], &worker["verdict"]),
        (&Value::Null, &json!("leak"))
    );
}

#[test]
fn every_member_is_listed_once() {
    let dir = test_dir!();
    let guard = dir
        .guard(
            QUICK,
            dir.stray("name=root deep=4 wide=4 shape=thread_child ready await=leave"),
        )
        .start_ready();
    let root = dir.who("root");
    let members: Vec<_> = dir
        .running()
        .into_iter()
        .filter(|&member| member != root)
        .map(|member| u64::from(member.pid))
        .collect();
    dir.mark("leave");
    let mut listed: Vec<_> = guard
        .finish()
        .processes()
        .iter()
        .map(|entry| entry["pid"].as_u64().unwrap())
        .collect();
    listed.sort_unstable();
    assert_eq!((listed.len(), listed), (10, members));
}

#[test]
fn server_with_workers_is_one_leak() {
    let dir = test_dir!();
    let run = dir.guard(QUICK, dir.stray("detach [ wide=3 hang ]")).run();
    assert_eq!(run.processes().len(), 4);
    run.assert_says("1 leak");
}

#[test]
fn listening_port_is_named() {
    skip_unless!(
        !sys::is_wine(),
        "native only: Wine does not say whose a port is"
    );
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("detach [ name=server listen=port hang ]"))
        .run();
    let port: u16 = dir.note("port").parse().unwrap();
    assert_eq!(run.entry(dir.who("server"))["ports"], json!([port]));
    run.assert_says(&port.to_string());
}

#[test]
fn held_output_is_named() {
    skip_unless!(sys::HAS_SIGNALS, "Windows does not say who holds a pipe");
    let dir = test_dir!();
    let script = dir.stray(
        "spawn [ name=both hang ] spawn [ name=one close=2 hang ] detach [ name=none hang ]",
    );
    let mut guard = dir
        .guard(QUICK, script)
        .with(|c| c.stdout(Stdio::piped()).stderr(Stdio::piped()))
        .start();
    let said = std::io::read_to_string(guard.child.stderr.take().unwrap()).unwrap();
    let run = guard.finish();
    assert_eq!(
        run.entry(dir.who("both"))["holds"],
        json!(["stdout", "stderr"])
    );
    assert_eq!(run.entry(dir.who("one"))["holds"], json!(["stdout"]));
    assert_eq!(run.entry(dir.who("none"))["holds"], json!([]));
    assert!(said.contains("stdout"), "{said}");
}

#[test]
fn test_is_taken_from_each_runners_variable() {
    for (variable, value, name) in [
        ("NOSTRAY_TEST", "api::boots", "api::boots"),
        ("NEXTEST_TEST_NAME", "db::migrates", "db::migrates"),
        (
            "PYTEST_CURRENT_TEST",
            "tests/test_api.py::test_boots (call)",
            "tests/test_api.py::test_boots",
        ),
        ("BATS_TEST_NAME", "test_boots", "boots"),
    ] {
        let dir = test_dir!();
        let script = dir
            .stray("")
            .word(format!("set={variable}={value}"))
            .words("detach [ name=leak hang ]");
        let run = dir.guard(QUICK, script).run();
        let test = run.entry(dir.who("leak"))["test"].as_str().expect(variable);
        assert!(test.ends_with(name), "{variable} gave {test:?}");
        run.assert_says(test);
    }
}

#[test]
fn test_is_taken_from_the_nearest_named_ancestor() {
    let dir = test_dir!();
    let script = dir.stray(
        "set=NOSTRAY_TEST=outer detach [ set=NOSTRAY_TEST=inner spawn [ unset=NOSTRAY_TEST spawn [ name=leak hang ] hang ] hang ]
         unset=NOSTRAY_TEST detach [ name=unknown hang ]",
    );
    let run = dir.guard(QUICK, script).run();
    assert_eq!(run.entry(dir.who("leak"))["test"], "inner");
    assert_eq!(run.entry(dir.who("unknown"))["test"], Value::Null);
}

#[test]
fn leaks_are_grouped_by_test() {
    let dir = test_dir!();
    let script = dir.stray(
        "set=NOSTRAY_TEST=first::case detach [ hang ] set=NOSTRAY_TEST=second::case detach [ hang ]
         set=NOSTRAY_TEST=first::case detach [ hang ]",
    );
    let run = dir.guard(QUICK, script).run();
    assert_eq!(
        (
            run.stderr.matches("first::case").count(),
            run.stderr.matches("second::case").count()
        ),
        (1, 1)
    );
}

#[test]
fn control_characters_are_escaped() {
    const HOSTILE: &str = "\x1b]0;title\x07\r\n::error::x\u{9b}2J";
    let dir = test_dir!();
    let script = dir
        .stray("")
        .word(format!("set=NOSTRAY_TEST={HOSTILE}"))
        .words("detach [")
        .word(format!("tag={HOSTILE}"));
    let run = dir.guard(QUICK, script.words("name=leak hang ]")).run();
    run.assert_ended(LEAKED);
    assert!(
        !run.stderr.contains(|c: char| c.is_control() && c != '\n')
            && !run.stderr.contains("\n::error")
    );
    assert_eq!(run.entry(dir.who("leak"))["test"], HOSTILE);
}

#[test]
fn environment_is_never_shown() {
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("shape=detached"))
        .env("API_KEY", "swordfish")
        .run();
    run.assert_ended(LEAKED);
    assert!(!format!("{}{}", run.stderr, run.report).contains("swordfish"));
}

#[test]
fn long_command_line_is_cut_in_text_and_whole_in_json() {
    let long = format!("tag={}", "x".repeat(9000));
    let dir = test_dir!();
    let run = dir
        .guard(
            QUICK,
            dir.stray(&format!("detach [ name=leak {long} hang ]")),
        )
        .run();
    assert!(
        run.entry(dir.who("leak"))["argv"]
            .as_array()
            .unwrap()
            .contains(&json!(long))
    );
    assert!(run.stderr.len() < 3000);
}

#[test]
fn report_is_absent_until_it_is_whole() {
    let dir = test_dir!();
    let guard = dir.guard("", dir.stray("ready await=leave")).start_ready();
    assert!(!dir.has(Guard::REPORT));
    dir.mark("leave");
    assert_eq!(guard.finish().report["schema"], 1);
}

#[test]
fn report_path_is_relative_to_the_guard_not_the_command() {
    let dir = test_dir!();
    assert_eq!(
        dir.guard("", dir.stray("cd=elsewhere")).run().report["schema"],
        1
    );
}

#[test]
fn folder_gets_one_report_for_each_run() {
    let dir = test_dir!();
    fs::create_dir(dir.path("reports")).unwrap();
    for code in [3, 4] {
        let line = dir.guarded("--json reports", &dir.stray(&format!("exit={code}")));
        Guard::new(&dir, line).run().assert_ended(code);
    }
    let code_in = |path| {
        serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["status"]["code"]
            .as_i64()
    };
    let mut codes: Vec<_> = fs::read_dir(dir.path("reports"))
        .unwrap()
        .map(|entry| code_in(entry.unwrap().path()))
        .collect();
    codes.sort();
    assert_eq!(codes, [Some(3), Some(4)]);
}
