//! `--dump`, with the real dumpers and with scripts that misbehave in their place.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nostray_suite::{Run, Script, TestDir, needs, requires, test_dir, with_growing_timeout};
use serde_json::Value;

use crate::timed_out;

/// The run, and the first stack in its report.
#[track_caller]
fn dump(dir: &TestDir, command: Script, is_wanted: impl Fn(&Value) -> bool) -> (Run, Value) {
    let path = path_with(dir);
    let guard = |after: &str| {
        let guard = dir.guard(
            &format!("--dump --grace 0 --timeout {after}"),
            command.clone(),
        );
        guard.env("PATH", &path)
    };
    let run = timed_out(guard, |report| is_wanted(&report["hang"]["stacks"][0]));
    let stack = run.report["hang"]["stacks"][0].clone();
    (run, stack)
}

fn path_with(dir: &TestDir) -> String {
    let others = std::env::var("PATH").unwrap();
    format!("{}:{others}", dir.as_path().display())
}

fn write_false_gdb(dir: &TestDir, script: &str) {
    fs::write(dir.path("gdb"), format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(dir.path("gdb"), fs::Permissions::from_mode(0o755)).unwrap();
}

fn with_false_gdb(dir: &TestDir, script: &str) -> (Run, Value) {
    write_false_gdb(dir, script);
    dump(dir, dir.stray("hang"), |stack| stack["source"] == "gdb")
}

fn has_text(wanted: &str) -> impl Fn(&Value) -> bool {
    move |stack| stack["text"].as_str().is_some_and(|it| it.contains(wanted))
}

#[test]
fn a_dumper_that_hangs_is_stopped_with_its_children_and_is_no_member() {
    let dir = test_dir!();
    let stuck = dir.stray("name=dumper deaf detach [ deaf hang ] hang");
    let words = Vec::from_iter(stuck.argv().iter().map(|it| format!("'{}'", it.display())));
    let (run, stack) = with_false_gdb(&dir, &words.join(" "));
    assert!(dir.has("dumper"));
    assert_eq!(stack["note"], "it ran out of time");
    assert_eq!(run.processes().len(), 1);
    assert_eq!(run.report["tree"], "confirmed");
}

/// The dumper kills the keeper, and then uses nearly all of the time that a dumper has.
#[test]
fn the_keepers_death_ends_a_dumper_and_then_the_tree() {
    let dir = test_dir!();
    let dumper = "mv ready keeper && kill -KILL $(cat keeper) || exit; sleep 9; : > finished";
    write_false_gdb(&dir, dumper);
    let script = "echo $PPID > pid; mv pid ready; exec sleep 300";
    let run = with_growing_timeout(|timeout| {
        let _ = fs::remove_file(dir.path("ready"));
        let options = format!("--dump --timeout {}ms", timeout.as_millis());
        let guard = dir.guard(&options, dir.program("sh").word("-c").word(script));
        let run = guard.env("PATH", path_with(&dir)).run();
        dir.has("keeper").then_some(run)
    });
    assert_eq!(run.report["tree"], "confirmed");
    assert_eq!(run.processes().len(), 1);
    assert!(!dir.has("finished"));
}

#[test]
fn a_dumper_that_floods_is_cut_and_its_secrets_are_masked() {
    let dir = test_dir!();
    let (run, stack) = with_false_gdb(&dir, "exec yes 'connect(https://me:hunter2@host)'");
    let text = stack["text"].as_str().unwrap();
    assert!(text.starts_with("connect(") && text.len() < 300_000);
    assert!(!text.contains("hunter2"));
    assert!(run.stderr.lines().count() < 50);
}

#[test]
fn a_refusal_is_reported() {
    let dir = test_dir!();
    let (run, _) = with_false_gdb(&dir, "echo 'ptrace: Operation not permitted.' >&2");
    run.assert_says("by gdb: it was refused");
}

#[test]
fn gdb_gives_the_stack_of_a_native_program() {
    needs!("gdb", "--version");
    let dir = test_dir!();
    let is_done = |stack: &Value| has_text("stray::")(stack) || stack["note"].is_string();
    let (_, stack) = dump(&dir, dir.stray("hang"), is_done);
    let note = stack["note"].as_str().unwrap_or_default();
    nostray_suite::skip_unless!(!note.contains("refused"), note);
    assert!(has_text("stray::")(&stack), "{stack}");
}

#[test]
fn the_jvm_gives_its_threads() {
    needs!("jcmd", "-h");
    let dir = test_dir!();
    let source = "class Nap { public static void main(String[] a) throws Exception { Thread.sleep(300000); } }";
    fs::write(dir.path("Nap.java"), source).unwrap();
    let compiler = dir.program("javac").word("Nap.java").bare().status();
    requires!(compiler.is_ok_and(|status| status.success()), "javac");
    let (_, stack) = dump(&dir, dir.program("java").word("Nap"), has_text("Nap.main"));
    assert_eq!(stack["source"], "jcmd");
}

#[test]
fn go_prints_its_goroutines() {
    needs!("go", "version");
    let dir = test_dir!();
    let source = "package main\nimport \"time\"\nfunc main() { time.Sleep(300 * time.Second) }";
    fs::write(dir.path("nap.go"), source).unwrap();
    let build = dir.program("go").words("build nap.go").bare().status();
    assert!(build.unwrap().success());
    let is_sent = |stack: &Value| stack["source"] == "SIGQUIT";
    let (run, _) = dump(&dir, dir.program(dir.path("nap")), is_sent);
    run.assert_says("SIGQUIT: quit");
    assert_eq!(run.report["tree"], "confirmed");
}
