//! What the JSON report and the text on stderr say.

use std::fs;
use std::process::Stdio;

use nostray_suite::{Guard, LEAKED, QUICK, skip_unless, stage, sys};
use serde_json::{Value, json};

#[test]
fn clean_run_has_every_key() {
    let stage = stage!();
    let script = stage.stray("tag=clean");
    let command: Vec<_> = script
        .argv()
        .iter()
        .map(|word| word.to_str().unwrap().to_owned())
        .collect();
    let report = stage.guard("", script).run().report;
    let expected = json!({
        "schema": 1, "command": command, "ended_by": "exit", "status": {"code": 0, "signal": null},
        "tree": sys::best_verdict_name(), "forgiven": 0, "unreaped": 0, "processes": [], "lost": [],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&report[key], value, "{key}");
    }
}

#[test]
fn leak_is_described() {
    let stage = stage!();
    let run = stage
        .guard(
            QUICK,
            stage.stray("detach [ name=server detach [ name=worker cd=data tag=busy hang ] hang ]"),
        )
        .run();
    let worker = run.entry(stage.who("worker"));
    assert_eq!(worker["ppid"], stage.who("server").pid);
    assert_eq!(
        worker["cwd"].as_str().map(std::path::Path::new),
        Some(&*stage.path("data"))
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
    let stage = stage!();
    let guard = stage
        .guard(
            QUICK,
            stage.stray("name=root deep=4 wide=4 shape=thread_child ready await=leave"),
        )
        .start_ready();
    let root = stage.who("root");
    let members: Vec<_> = stage
        .running()
        .into_iter()
        .filter(|&member| member != root)
        .map(|member| u64::from(member.pid))
        .collect();
    stage.mark("leave");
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
    let stage = stage!();
    let run = stage
        .guard(QUICK, stage.stray("detach [ wide=3 hang ]"))
        .run();
    assert_eq!(run.processes().len(), 4);
    run.assert_says("1 leak");
}

#[test]
fn listening_port_is_named() {
    skip_unless!(
        !sys::is_wine(),
        "native only: Wine does not say whose a port is"
    );
    let stage = stage!();
    let run = stage
        .guard(
            QUICK,
            stage.stray("detach [ name=server listen=port hang ]"),
        )
        .run();
    let port: u16 = stage.note("port").parse().unwrap();
    assert_eq!(run.entry(stage.who("server"))["ports"], json!([port]));
    run.assert_says(&port.to_string());
}

#[test]
fn held_output_is_named() {
    skip_unless!(sys::HAS_SIGNALS, "Windows does not say who holds a pipe");
    let stage = stage!();
    let script = stage.stray(
        "spawn [ name=both hang ] spawn [ name=one close=2 hang ] detach [ name=none hang ]",
    );
    let mut guard = stage
        .guard(QUICK, script)
        .with(|c| c.stdout(Stdio::piped()).stderr(Stdio::piped()))
        .start();
    let said = std::io::read_to_string(guard.child.stderr.take().unwrap()).unwrap();
    let run = guard.finish();
    assert_eq!(
        run.entry(stage.who("both"))["holds"],
        json!(["stdout", "stderr"])
    );
    assert_eq!(run.entry(stage.who("one"))["holds"], json!(["stdout"]));
    assert_eq!(run.entry(stage.who("none"))["holds"], json!([]));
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
        let stage = stage!();
        let script = stage
            .stray("")
            .word(format!("set={variable}={value}"))
            .words("detach [ name=leak hang ]");
        let run = stage.guard(QUICK, script).run();
        let test = run.entry(stage.who("leak"))["test"]
            .as_str()
            .expect(variable);
        assert!(test.ends_with(name), "{variable} gave {test:?}");
        run.assert_says(test);
    }
}

#[test]
fn test_is_taken_from_the_nearest_named_ancestor() {
    let stage = stage!();
    let script = stage.stray(
        "set=NOSTRAY_TEST=outer detach [ set=NOSTRAY_TEST=inner spawn [ unset=NOSTRAY_TEST spawn [ name=leak hang ] hang ] hang ]
         unset=NOSTRAY_TEST detach [ name=unknown hang ]",
    );
    let run = stage.guard(QUICK, script).run();
    assert_eq!(run.entry(stage.who("leak"))["test"], "inner");
    assert_eq!(run.entry(stage.who("unknown"))["test"], Value::Null);
}

#[test]
fn leaks_are_grouped_by_test() {
    let stage = stage!();
    let script = stage.stray(
        "set=NOSTRAY_TEST=first::case detach [ hang ] set=NOSTRAY_TEST=second::case detach [ hang ]
         set=NOSTRAY_TEST=first::case detach [ hang ]",
    );
    let run = stage.guard(QUICK, script).run();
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
    let stage = stage!();
    let script = stage
        .stray("")
        .word(format!("set=NOSTRAY_TEST={HOSTILE}"))
        .words("detach [")
        .word(format!("tag={HOSTILE}"));
    let run = stage.guard(QUICK, script.words("name=leak hang ]")).run();
    run.assert_ended(LEAKED);
    assert!(
        !run.stderr.contains(|c: char| c.is_control() && c != '\n')
            && !run.stderr.contains("\n::error")
    );
    assert_eq!(run.entry(stage.who("leak"))["test"], HOSTILE);
}

#[test]
fn environment_is_never_shown() {
    let stage = stage!();
    let run = stage
        .guard(QUICK, stage.stray("shape=detached"))
        .env("API_KEY", "swordfish")
        .run();
    run.assert_ended(LEAKED);
    assert!(!format!("{}{}", run.stderr, run.report).contains("swordfish"));
}

#[test]
fn long_command_line_is_cut_in_text_and_whole_in_json() {
    let long = format!("tag={}", "x".repeat(9000));
    let stage = stage!();
    let run = stage
        .guard(
            QUICK,
            stage.stray(&format!("detach [ name=leak {long} hang ]")),
        )
        .run();
    assert!(
        run.entry(stage.who("leak"))["argv"]
            .as_array()
            .unwrap()
            .contains(&json!(long))
    );
    assert!(run.stderr.len() < 3000);
}

#[test]
fn report_is_absent_until_it_is_whole() {
    let stage = stage!();
    let guard = stage
        .guard("", stage.stray("ready await=leave"))
        .start_ready();
    assert!(!stage.has(Guard::REPORT));
    stage.mark("leave");
    assert_eq!(guard.finish().report["schema"], 1);
}

#[test]
fn report_path_is_relative_to_the_guard_not_the_command() {
    let stage = stage!();
    assert_eq!(
        stage.guard("", stage.stray("cd=elsewhere")).run().report["schema"],
        1
    );
}

#[test]
fn folder_gets_one_report_for_each_run() {
    let stage = stage!();
    fs::create_dir(stage.path("reports")).unwrap();
    for code in [3, 4] {
        let line = stage.guarded("--json reports", &stage.stray(&format!("exit={code}")));
        Guard::new(&stage, line).run().assert_ended(code);
    }
    let code_in = |path| {
        serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["status"]["code"]
            .as_i64()
    };
    let mut codes: Vec<_> = fs::read_dir(stage.path("reports"))
        .unwrap()
        .map(|entry| code_in(entry.unwrap().path()))
        .collect();
    codes.sort();
    assert_eq!(codes, [Some(3), Some(4)]);
}
