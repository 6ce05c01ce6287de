//! Outputs that are streams, or files with an owner, a mode or links.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};

use nostray_suite::{FAILED, Guard, Run, Stage, stage};

use super::{STRANGER, set_mode};
use crate::outputs::{assert_refused, pass};
use crate::pruning::{PRUNE, assert_kept, record};
use crate::support::{nostray, read, run_leaking, write};

/// Runs a script, in which `$0` is nostray.
pub fn shell(stage: &Stage, script: &str) -> Run {
    let line = stage.program("sh").word("-c").word(script);
    Guard::new(stage, line.word(&stage.nostray("").argv()[0])).run()
}

#[test]
fn report_goes_to_a_descriptor_or_a_named_pipe() {
    for script in [
        r#""$0" run --json /dev/fd/4 true 4>got"#,
        r#""$0" run --json /dev/stderr true 2>got"#,
        r#""$0" run --json /dev/stdout --junit /dev/null true | cat >got"#,
        r#"mkfifo pipe; cat pipe >got & "$0" run --json pipe true; : 1<>pipe; wait"#,
    ] {
        let stage = stage!();
        assert_eq!(shell(&stage, script).code(), 0, "{script}");
        assert_eq!(nostray(&stage, "report got").code(), 0, "{script}");
    }
}

#[test]
fn descriptor_that_cannot_take_a_report_is_refused() {
    let stage = stage!();
    for (options, cause) in [
        ("--junit - --json /dev/fd/3 3>&-", "not open"),
        ("--json /dev/fd/4 4<lock", "not open for writing"),
        ("--json /dev/fd/4 --junit both 4>both", "same file"),
    ] {
        let run = shell(&stage, &format!(r#""$0" run {options} touch ran"#));
        assert_eq!((run.code(), stage.has("ran")), (FAILED, false));
        run.assert_says(cause);
    }
}

#[test]
fn link_to_a_users_file_is_refused() {
    let stage = stage!();
    write(&stage, "notes", "mine");
    symlink("notes", stage.path("s.json")).unwrap();
    assert_refused(&stage, "--json s.json", "", "would replace");
    for name in ["probe.json", "transcript.raw"] {
        let folder = format!("for-{name}");
        fs::create_dir(stage.path(&folder)).unwrap();
        symlink("../notes", stage.path(&folder).join(name)).unwrap();
        nostray(&stage, &format!("probe --ready 0 --out {folder} true"))
            .assert_says("would replace");
    }
    assert_eq!(read(&stage, "notes"), "mine");
}

#[test]
fn failed_probe_leaves_no_earlier_report() {
    let stage = stage!();
    for failing in ["./missing", "--close gently true"] {
        assert_eq!(nostray(&stage, "probe --ready 0 --out out true").code(), 0);
        nostray(&stage, &format!("probe --out out {failing}"));
        assert_eq!(read(&stage, "out/probe.json"), "");
    }
}

#[test]
fn rewritten_file_keeps_its_owner_mode_and_links() {
    for (option, mark) in [
        ("--json", "schema"),
        ("--junit", "testsuites"),
        ("--update-baseline --baseline", "tag=db"),
    ] {
        let stage = stage!();
        let (path, options) = (stage.path("file"), format!("--on-leak warn {option} file"));
        write(&stage, "file", "");
        set_mode(&path, 0o640);
        // Only root can give a file away. For others the owner stays their own.
        let _ = chown(&path, Some(STRANGER), Some(STRANGER));
        let access = || {
            fs::metadata(&path)
                .map(|it| (it.uid(), it.gid(), it.mode()))
                .unwrap()
        };
        let before = access();
        run_leaking(&stage, &options, "db").assert_ended(0);
        assert!(
            access() == before && read(&stage, "file").contains(mark),
            "{option}"
        );

        fs::hard_link(&path, stage.path("twin")).unwrap();
        run_leaking(&stage, &options, "web").assert_ended(0);
        assert!(read(&stage, "twin").contains("tag=web"), "{option}");
    }
}

#[test]
fn link_to_a_missing_file_is_written_through() {
    let stage = stage!();
    symlink("real.json", stage.path("s.json")).unwrap();
    pass(&stage, "--json s.json");
    assert!(stage.path("s.json").is_symlink() && stage.has("real.json"));
}

#[test]
fn interrupted_run_prunes_nothing_though_its_command_exits_with_0() {
    let stage = stage!();
    let before = record(&stage);
    let script = stage
        .program("sh")
        .word("-c")
        .word("trap 'exit 0' TERM; : >ready; while :; do :; done");
    let running = stage
        .guard(&format!("{PRUNE} --timeout 2m"), script)
        .start_ready();
    let kill = stage
        .program("sh")
        .word("-c")
        .word(format!("kill -TERM {}", running.pid()));
    assert!(kill.bare().status().unwrap().success());
    let run = running.finish();
    assert_eq!(run.code(), 0);
    run.assert_says("cut short");
    assert_kept(&stage, &before);
}
