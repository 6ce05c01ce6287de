use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nostray_suite::{FAILED, Guard, LEAKED, Script, TIMED_OUT, TestDir, needs, sys, test_dir};
use serde_json::{Value, json};

use crate::entry;

/// For a program that shows `READY`, and whose survivors will never leave.
const BRIEF: &str = "--ready 1d --ready-on READY --observe 50ms";
/// For a program that must exit without help.
const PATIENT: &str = "--ready 1d --ready-on READY --observe 1d";

fn probe<'a>(dir: &'a TestDir, options: Script, command: &Script) -> Guard<'a> {
    let line = command.argv().iter().fold(options.word("--"), Script::word);
    fs::create_dir_all(dir.path("tmp")).unwrap();
    Guard::new(dir, line).env("TMPDIR", dir.path("tmp"))
}

fn options(dir: &TestDir, options: &str) -> Script {
    dir.nostray("probe --out out").words(options)
}

fn evidence(dir: &TestDir) -> Value {
    serde_json::from_str(&dir.note("out/probe.json")).unwrap()
}

#[track_caller]
fn assert_home_is_removed(dir: &TestDir) {
    assert_eq!(fs::read_dir(dir.path("tmp")).unwrap().count(), 0);
}

#[test]
fn tidy_program_passes_every_way_of_closing() {
    for way in ["hangup", "eof", "interrupt", "terminate", "kill"] {
        let dir = test_dir!();
        let program =
            dir.stray("name=root spawn [ name=helper outlive=root ] say=READY read-all=input");
        let run = probe(
            &dir,
            options(&dir, PATIENT).word("--close").word(way),
            &program,
        )
        .run();
        run.assert_ended(0);
        assert!(
            run.stdout.ends_with("\nnothing survived\n"),
            "{}",
            run.stdout
        );
        let evidence = evidence(&dir);
        assert_eq!(
            (&evidence["close"], &evidence["survivors"]),
            (&json!(way), &json!([]))
        );
        assert_eq!(
            entry(&evidence["before"], &dir, "helper")["ppid"],
            dir.who("root").pid
        );
        assert!(way != "eof" || dir.has("input"));
        assert_home_is_removed(&dir);
    }
}

#[test]
fn leaky_program_fails_every_way_and_its_survivor_is_stopped() {
    for way in ["hangup", "eof", "interrupt", "terminate", "kill"] {
        let dir = test_dir!();
        let program = dir.stray("run [ detach [ name=leak hang ] ] say=READY read-all=input");
        let run = probe(
            &dir,
            options(&dir, BRIEF).word("--close").word(way),
            &program,
        )
        .run();
        run.assert_ended(LEAKED);
        let (evidence, leak) = (evidence(&dir), dir.who("leak").pid);
        assert!(
            evidence["survivors"]
                .as_array()
                .unwrap()
                .contains(&json!(leak))
        );
        assert_eq!(entry(&evidence["before"], &dir, "leak")["adopted"], true);
        assert_eq!(
            run.stdout.matches(&format!("\n{leak} ")).count(),
            2,
            "{}",
            run.stdout
        );
        assert_eq!(dir.note("out/transcript.raw").get(..7), Some("READY\r\n"));
        assert_home_is_removed(&dir);
    }
}

#[test]
fn each_way_touches_only_the_root_or_the_terminal() {
    for (way, signal, reaches_child) in [
        ("hangup", libc::SIGHUP, false),
        ("interrupt", libc::SIGINT, true),
        ("terminate", libc::SIGTERM, false),
    ] {
        let dir = test_dir!();
        let steps = "spawn [ log-signals=child await=go ] log-signals=root say=READY await=go";
        let running = probe(
            &dir,
            options(&dir, PATIENT).word("--close").word(way),
            &dir.stray(steps),
        )
        .start();
        let log = |name| fs::read(dir.path(name)).unwrap_or_default();
        nostray_suite::wait_until("the root is signalled", || {
            !log("root").is_empty() && log("child").is_empty() != reaches_child
        });
        assert_eq!(log("root"), [signal as u8]);
        dir.mark("go");
        running.finish().assert_ended(0);
    }
}

#[test]
fn process_born_of_the_close_is_a_survivor_too() {
    nostray_suite::with_growing_timeout(|observe| {
        let dir = test_dir!();
        let program = dir.stray("say=READY read-all=input detach [ name=heir hang ]");
        let options = options(&dir, "--ready 1d --ready-on READY --close eof --observe")
            .word(observe.as_secs_f32().to_string());
        let run = probe(&dir, options, &program).run();
        run.assert_ended(LEAKED);
        (dir.has("heir") && evidence(&dir)["survivors"] == json!([dir.who("heir").pid])).then(
            || {
                assert!(run.stdout.contains("<orphan, new>"), "{}", run.stdout);
            },
        )
    });
}

#[test]
fn lines_are_typed_before_the_tree_is_recorded() {
    let dir = test_dir!();
    let program =
        dir.stray("say=READY read-line=one read-line=two spawn [ name=tool hang ] say=DONE hang");
    let options = options(&dir, PATIENT)
        .words("--record-on DONE --type -first --type")
        .word("sec ond");
    probe(&dir, options, &program).run().assert_ended(0);
    assert_eq!(
        [dir.note("one"), dir.note("two")],
        ["-first\n", "sec ond\n"]
    );
    entry(&evidence(&dir)["before"], &dir, "tool");
}

#[test]
fn command_is_typed_into_a_shell_word_for_word() {
    needs!("bash", "--version");
    let words = ["it's", "$HOME `id` !! *", r"a\b", "", "~", "=ls"];
    for (way, leak, code) in [
        ("hangup", "tag", 0),
        ("interrupt", "tag", 0),
        ("hangup", "shape=daemon", LEAKED),
    ] {
        let dir = test_dir!();
        let program = words.iter().fold(dir.stray("print-args ["), Script::word);
        let program = program
            .word("]")
            .words("pause=200ms name=program")
            .word(leak)
            .words("say=READY hang");
        let timing = if code == 0 { PATIENT } else { BRIEF };
        let options = options(&dir, timing)
            .words("--via-shell bash --close")
            .word(way);
        probe(&dir, options, &program).run().assert_ended(code);
        assert!(
            dir.note("out/transcript.raw")
                .contains(&(words.join("\0") + "\0"))
        );
        let before = &evidence(&dir)["before"];
        assert_eq!(before[0]["argv"], json!(["bash"]));
        assert_eq!(entry(before, &dir, "program")["ppid"], before[0]["pid"]);
    }
}

#[test]
fn home_is_private_and_goes_even_if_it_is_read_only() {
    let dir = test_dir!();
    let script = r#"ls -ld "$HOME" >mode; echo "$XDG_CONFIG_HOME" >config; ln -s "$PWD" "$HOME/link"
        mkdir -p "$HOME/a/b"; chmod 0 "$HOME/a"; printf '\033[6n'; stty raw; head -c 6 >answer; echo READY"#;
    let run = probe(
        &dir,
        options(&dir, PATIENT),
        &dir.program("sh").word("-c").word(script),
    )
    .run();
    assert_eq!(run.code(), 0);
    assert!(dir.note("mode").starts_with("drwx------"));
    assert!(Path::new(&dir.note("config")).starts_with(dir.path("tmp")));
    assert_eq!(dir.note("answer"), "\x1b[1;1R");
    assert_home_is_removed(&dir);
}

#[test]
fn evidence_is_masked_and_the_transcript_is_private() {
    let dir = test_dir!();
    let program = dir.stray("tag=--password=hunter2 say=READY hang");
    let run = probe(&dir, options(&dir, PATIENT), &program).run();
    run.assert_ended(0);
    assert!(!dir.note("out/probe.json").contains("hunter2"));
    let transcript = fs::metadata(dir.path("out/transcript.raw")).unwrap();
    assert_eq!(transcript.permissions().mode() & 0o077, 0);
}

#[test]
fn interrupted_probe_still_tidies_up() {
    let dir = test_dir!();
    let program = dir.stray("shape=daemon ready hang");
    let running = probe(&dir, options(&dir, PATIENT), &program)
        .with(sys::with_default_signals)
        .start_ready();
    sys::signal(running.pid(), libc::SIGINT);
    let run = running.finish();
    run.assert_left_nothing();
    assert_eq!(
        std::os::unix::process::ExitStatusExt::signal(&run.status),
        Some(libc::SIGINT)
    );
    assert_home_is_removed(&dir);
}

#[test]
fn text_that_never_comes_is_no_pass() {
    for (ready, steps, code, says) in [
        ("50ms", "hang", TIMED_OUT, "did not show 'READY'"),
        ("1d", "say=oops", FAILED, "without showing 'READY'"),
    ] {
        let dir = test_dir!();
        let run = probe(
            &dir,
            options(&dir, "--ready-on READY --ready").word(ready),
            &dir.stray(steps),
        )
        .run();
        run.assert_ended(code);
        run.assert_says(says);
        assert!(dir.has("out/transcript.raw") && !dir.has("out/probe.json"));
        assert_home_is_removed(&dir);
    }
}

#[test]
fn bad_requests_are_refused_before_anything_runs() {
    let dir = test_dir!();
    let program = dir.stray("ready");
    for (options, command, code, says) in [
        (
            "--out lock/out",
            program.clone(),
            FAILED,
            "cannot write to 'lock/out'",
        ),
        ("--close gently", program.clone(), FAILED, "gently"),
        (
            "--via-shell sh",
            program.clone().word("a\tb"),
            FAILED,
            r"cannot type 'a\tb'",
        ),
        (
            "--via-shell ./missing",
            program,
            127,
            "cannot run './missing'",
        ),
    ] {
        let run = probe(&dir, dir.nostray("probe").words(options), &command).run();
        assert_eq!(run.code(), code);
        run.assert_says(says);
        assert!(!dir.has("ready"));
        assert_home_is_removed(&dir);
    }
}
