//! Batch files get their arguments as text, or do not run.

use std::fs;
use std::io::ErrorKind;

use nostray_suite::{LEAKED, QUICK, Script, TestDir, test_dir};

/// A batch file that passes its arguments on to the fixture, as `npm.cmd` does to Node.
pub fn shim(dir: &TestDir, name: &str) -> Script {
    let (stray, folder) = (dir.stray(""), dir.as_path().display());
    let text = format!("@\"{}\" \"{folder}\" %*\r\n", stray.argv()[0].display());
    fs::write(dir.path(name), text).unwrap();
    dir.program(dir.path(name))
}

#[track_caller]
fn assert_stay_text(words: &[&str]) {
    let dir = test_dir!();
    let script = shim(&dir, "my tool&(1).cmd").words("print-args [");
    let script = words.iter().fold(script, Script::word).word("]");
    let run = dir.guard("", script).env("SECRET", "expanded").run();
    run.assert_ended(0);
    assert_eq!(Vec::from_iter(run.stdout.split_terminator('\0')), words);
    assert!(!dir.has("injected"));
}

#[test]
fn leak_of_a_batch_file_is_named_and_stopped() {
    let dir = test_dir!();
    let script = shim(&dir, "tool.bat").words("detach [ name=leak hang ]");
    let run = dir.guard(QUICK, script).run();
    run.assert_ended(LEAKED);
    assert_eq!(run.processes().len(), 1);
    assert_eq!(run.entry(dir.who("leak"))["verdict"], "leak");
}

#[test]
fn exit_code_of_a_batch_file_is_kept() {
    let dir = test_dir!();
    fs::write(dir.path("fail.cmd"), "@exit /b 7\r\n").unwrap();
    let run = dir.guard("", dir.program("./fail.cmd")).run();
    assert_eq!(run.code(), 7);
}

#[test]
fn syntax_in_an_argument_stays_text() {
    assert_stay_text(&[
        "",
        "a b",
        "a&echo>injected",
        "a|b",
        "<(^)>",
        "a,b;c=d",
        "!SECRET!",
        r"end\",
    ]);
}

#[test]
fn quote_in_an_argument_stays_text() {
    assert_stay_text(&["\"&echo>injected&\"", r#"a\"b"#, "\""]);
}

#[test]
fn variable_in_an_argument_fares_as_with_std() {
    let dir = test_dir!();
    let script = shim(&dir, "tool.cmd").words("print-args [ %OS% 100% ]");
    let output = script.command().output().unwrap();
    assert!(output.stdout.ends_with(b"\0"), "{output:?}");
    assert_eq!(output.stdout, script.bare().output().unwrap().stdout);
}

#[test]
fn variable_in_an_argument_stays_text() {
    native_only!("Wine's cmd.exe expands a line more than once");
    assert_stay_text(&["%SECRET%", "100%", "%%"]);
}

#[test]
fn line_break_is_refused_however_the_file_is_named() {
    let dir = test_dir!();
    shim(&dir, "tool.cmd");
    for name in ["./tool.cmd", "./TOOL", "./tool.cmd. ."] {
        let script = dir.program(name).word("mark=ran").word("tag=a\nb");
        let error = script.command().spawn().map(drop).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{name}: {error}");
        let run = dir.guard("", script).run();
        assert_eq!(run.code(), 126);
        run.assert_says("line break");
    }
    assert!(!dir.has("ran"));
}

#[test]
fn missing_batch_file_is_not_found() {
    let dir = test_dir!();
    assert_eq!(dir.guard("", dir.program("./none.cmd")).run().code(), 127);
}

#[test]
fn verbatim_paths_are_accepted() {
    let dir = test_dir!();
    shim(&dir, "tool.cmd");
    let script = dir.program(fs::canonicalize(dir.path("tool.cmd")).unwrap());
    let mut command = script.word("print-cwd").command();
    let output = command
        .current_dir(fs::canonicalize(dir.as_path()).unwrap())
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(!printed.starts_with(r"\\?\"), "{printed}");
    assert_eq!(
        fs::canonicalize(printed.trim_end()).unwrap(),
        fs::canonicalize(dir.as_path()).unwrap()
    );
}

#[test]
fn raw_argument_reaches_cmd_with_its_quotes() {
    let dir = test_dir!();
    let line = r#""echo "a b"& exit 3""#;
    let mut command = nostray::Command::new("cmd");
    let output = command.args(["/d", "/s", "/c"]).raw_arg(line).output();
    assert_eq!(output.unwrap().stdout, b"\"a b\"\r\n");
    let script = dir.program("cmd").words("/d /s /c").word(line);
    let run = dir.guard("--raw-args", script).run();
    assert_eq!((run.code(), run.stdout.trim_end()), (3, r#""a b""#));
}
