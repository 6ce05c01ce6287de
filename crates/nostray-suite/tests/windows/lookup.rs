//! `PATH` and `PATHEXT`.

use std::fs;

use nostray_suite::{Run, Stage, stage};

use crate::batch::shim;

fn write_exiting(stage: &Stage, name: &str, code: i32) {
    fs::create_dir_all(stage.path(name).parent().unwrap()).unwrap();
    fs::write(stage.path(name), format!("@exit /b {code}\r\n")).unwrap();
}

fn run_tool(stage: &Stage, folders: &[&str], extensions: &str) -> Run {
    let path = std::env::join_paths(folders.iter().map(|folder| stage.path(folder))).unwrap();
    let guard = stage.guard("", stage.program("tool"));
    guard.env("Path", path).env("PATHEXT", extensions).run()
}

#[test]
fn shim_is_found_beside_its_shell_script() {
    let stage = stage!();
    fs::create_dir(stage.path("bin")).unwrap();
    fs::write(stage.path("bin/npm"), "#!/bin/sh\n").unwrap();
    shim(&stage, r"bin\npm.cmd");
    let guard = stage.guard("", stage.program("npm").word("say=tested"));
    let run = guard.env("PATH", stage.path("bin")).run();
    run.assert_ended(0);
    assert_eq!(run.stdout, "tested\n");
}

#[test]
fn folders_come_before_extensions_and_both_go_in_order() {
    let stage = stage!();
    write_exiting(&stage, "a/tool.bat", 11);
    write_exiting(&stage, "a/tool.cmd", 12);
    write_exiting(&stage, "b/tool.cmd", 13);
    assert_eq!(run_tool(&stage, &["a", "b"], ".BAT;.CMD").code(), 11);
    assert_eq!(run_tool(&stage, &["a", "b"], ".CMD;.BAT").code(), 12);
    assert_eq!(run_tool(&stage, &["b", "a"], ".BAT;.CMD").code(), 13);
}

#[test]
fn documents_folders_and_unlisted_extensions_are_passed_over() {
    let stage = stage!();
    write_exiting(&stage, "a/tool.js", 11);
    write_exiting(&stage, "a/tool.bat", 12);
    fs::create_dir(stage.path("a/tool.cmd")).unwrap();
    assert_eq!(run_tool(&stage, &["a"], ".JS;.CMD").code(), 127);
}

#[test]
fn current_folder_is_not_searched() {
    let stage = stage!();
    write_exiting(&stage, "tool.cmd", 11);
    let guard = stage.guard("", stage.program("tool"));
    assert_eq!(guard.env("PATH", ";").run().code(), 127);
}

#[test]
fn variable_is_replaced_whatever_its_case() {
    let stage = stage!();
    let mut command = stage.stray("print-env=colour print-env=PATH").command();
    let output = command
        .env("COLOUR", "red")
        .env("Colour", "blue")
        .env_remove("pAtH")
        .output();
    assert_eq!(output.unwrap().stdout, b"blue\nunset\n");
}
