//! Batch files get their arguments as text, or do not run.

use std::fs;
use std::io::ErrorKind;

use nostray_suite::{LEAKED, QUICK, Script, Stage, stage};

/// A batch file that passes its arguments on to the fixture, as `npm.cmd` does to Node.
pub fn shim(stage: &Stage, name: &str) -> Script {
    let (stray, dir) = (stage.stray(""), stage.dir().display());
    let text = format!("@\"{}\" \"{dir}\" %*\r\n", stray.argv()[0].display());
    fs::write(stage.path(name), text).unwrap();
    stage.program(stage.path(name))
}

#[track_caller]
fn assert_stay_text(words: &[&str]) {
    let stage = stage!();
    let script = shim(&stage, "my tool&(1).cmd").words("print-args [");
    let script = words.iter().fold(script, Script::word).word("]");
    let run = stage.guard("", script).env("SECRET", "expanded").run();
    run.assert_ended(0);
    assert_eq!(Vec::from_iter(run.stdout.split_terminator('\0')), words);
    assert!(!stage.has("injected"));
}

#[test]
fn leak_of_a_batch_file_is_named_and_reclaimed() {
    let stage = stage!();
    let script = shim(&stage, "tool.bat").words("detach [ name=leak hang ]");
    let run = stage.guard(QUICK, script).run();
    run.assert_ended(LEAKED);
    assert_eq!(run.processes().len(), 1);
    assert_eq!(run.entry(stage.who("leak"))["verdict"], "leak");
}

#[test]
fn exit_code_of_a_batch_file_is_kept() {
    let stage = stage!();
    fs::write(stage.path("fail.cmd"), "@exit /b 7\r\n").unwrap();
    let run = stage.guard("", stage.program("./fail.cmd")).run();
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
    let stage = stage!();
    let script = shim(&stage, "tool.cmd").words("print-args [ %OS% 100% ]");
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
    let stage = stage!();
    shim(&stage, "tool.cmd");
    for name in ["./tool.cmd", "./TOOL", "./tool.cmd. ."] {
        let script = stage.program(name).word("mark=ran").word("tag=a\nb");
        let error = script.command().spawn().map(drop).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{name}: {error}");
        let run = stage.guard("", script).run();
        assert_eq!(run.code(), 126);
        run.assert_says("line break");
    }
    assert!(!stage.has("ran"));
}

#[test]
fn missing_batch_file_is_not_found() {
    let stage = stage!();
    assert_eq!(
        stage.guard("", stage.program("./none.cmd")).run().code(),
        127
    );
}

#[test]
fn verbatim_paths_are_accepted() {
    let stage = stage!();
    shim(&stage, "tool.cmd");
    let script = stage.program(fs::canonicalize(stage.path("tool.cmd")).unwrap());
    let mut command = script.word("print-cwd").command();
    let output = command
        .current_dir(fs::canonicalize(stage.dir()).unwrap())
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(!printed.starts_with(r"\\?\"), "{printed}");
    assert_eq!(
        fs::canonicalize(printed.trim_end()).unwrap(),
        fs::canonicalize(stage.dir()).unwrap()
    );
}
