//! `PATH` and `PATHEXT`.

use std::fs;

use nostray_suite::{Run, TestDir, test_dir};

use crate::batch::shim;

fn write_exiting(dir: &TestDir, name: &str, code: i32) {
    fs::create_dir_all(dir.path(name).parent().unwrap()).unwrap();
    fs::write(dir.path(name), format!("@exit /b {code}\r\n")).unwrap();
}

fn run_tool(dir: &TestDir, folders: &[&str], extensions: &str) -> Run {
    let path = std::env::join_paths(folders.iter().map(|folder| dir.path(folder))).unwrap();
    let guard = dir.guard("", dir.program("tool"));
    guard.env("Path", path).env("PATHEXT", extensions).run()
}

#[test]
fn shim_is_found_beside_its_shell_script() {
    let dir = test_dir!();
    fs::create_dir(dir.path("bin")).unwrap();
    fs::write(dir.path("bin/npm"), "#!/bin/sh\n").unwrap();
    shim(&dir, r"bin\npm.cmd");
    let guard = dir.guard("", dir.program("npm").word("say=tested"));
    let run = guard.env("PATH", dir.path("bin")).run();
    run.assert_ended(0);
    assert_eq!(run.stdout, "tested\n");
}

#[test]
fn folders_come_before_extensions_and_both_go_in_order() {
    let dir = test_dir!();
    write_exiting(&dir, "a/tool.bat", 11);
    write_exiting(&dir, "a/tool.cmd", 12);
    write_exiting(&dir, "b/tool.cmd", 13);
    assert_eq!(run_tool(&dir, &["a", "b"], ".BAT;.CMD").code(), 11);
    assert_eq!(run_tool(&dir, &["a", "b"], ".CMD;.BAT").code(), 12);
    assert_eq!(run_tool(&dir, &["b", "a"], ".BAT;.CMD").code(), 13);
}

#[test]
fn documents_folders_and_unlisted_extensions_are_passed_over() {
    let dir = test_dir!();
    write_exiting(&dir, "a/tool.js", 11);
    write_exiting(&dir, "a/tool.bat", 12);
    fs::create_dir(dir.path("a/tool.cmd")).unwrap();
    assert_eq!(run_tool(&dir, &["a"], ".JS;.CMD").code(), 127);
}

#[test]
fn current_folder_is_not_searched() {
    let dir = test_dir!();
    write_exiting(&dir, "tool.cmd", 11);
    let guard = dir.guard("", dir.program("tool"));
    assert_eq!(guard.env("PATH", ";").run().code(), 127);
}

#[test]
fn variable_is_replaced_whatever_its_case() {
    let dir = test_dir!();
    let mut command = dir.stray("print-env=colour print-env=PATH").command();
    let output = command
        .env("COLOUR", "red")
        .env("Colour", "blue")
        .env_remove("pAtH")
        .output();
    assert_eq!(output.unwrap().stdout, b"blue\nunset\n");
}
