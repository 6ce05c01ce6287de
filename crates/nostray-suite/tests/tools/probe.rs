use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nostray_suite::{FAILED, Guard, LEAKED, Script, Stage, TIMED_OUT, needs, stage, sys};
use serde_json::{Value, json};

use crate::entry;

/// For a program that shows `READY`, and whose survivors will never leave.
const BRIEF: &str = "--ready 1d --ready-on READY --observe 50ms";
/// For one that must go without help.
const PATIENT: &str = "--ready 1d --ready-on READY --observe 1d";

fn probe<'a>(stage: &'a Stage, options: Script, command: &Script) -> Guard<'a> {
    let line = command.argv().iter().fold(options.word("--"), Script::word);
    fs::create_dir_all(stage.path("tmp")).unwrap();
    Guard::new(stage, line).env("TMPDIR", stage.path("tmp"))
}

fn options(stage: &Stage, options: &str) -> Script {
    stage.nostray("probe --out out").words(options)
}

fn evidence(stage: &Stage) -> Value {
    serde_json::from_str(&stage.note("out/probe.json")).unwrap()
}

#[track_caller]
fn assert_home_is_removed(stage: &Stage) {
    assert_eq!(fs::read_dir(stage.path("tmp")).unwrap().count(), 0);
}

#[test]
fn tidy_program_passes_every_way_of_closing() {
    for way in ["hangup", "eof", "interrupt", "terminate", "kill"] {
        let stage = stage!();
        let program =
            stage.stray("name=root spawn [ name=helper outlive=root ] say=READY read-all=input");
        let run = probe(
            &stage,
            options(&stage, PATIENT).word("--close").word(way),
            &program,
        )
        .run();
        run.assert_ended(0);
        assert!(
            run.stdout.ends_with("\nnothing survived\n"),
            "{}",
            run.stdout
        );
        let evidence = evidence(&stage);
        assert_eq!(
            (&evidence["close"], &evidence["survivors"]),
            (&json!(way), &json!([]))
        );
        assert_eq!(
            entry(&evidence["before"], &stage, "helper")["ppid"],
            stage.who("root").pid
        );
        assert!(way != "eof" || stage.has("input"));
        assert_home_is_removed(&stage);
    }
}

#[test]
fn leaky_program_fails_every_way_and_its_survivor_is_reclaimed() {
    for way in ["hangup", "eof", "interrupt", "terminate", "kill"] {
        let stage = stage!();
        let program = stage.stray("run [ detach [ name=leak hang ] ] say=READY read-all=input");
        let run = probe(
            &stage,
            options(&stage, BRIEF).word("--close").word(way),
            &program,
        )
        .run();
        run.assert_ended(LEAKED);
        let (evidence, leak) = (evidence(&stage), stage.who("leak").pid);
        assert!(
            evidence["survivors"]
                .as_array()
                .unwrap()
                .contains(&json!(leak))
        );
        assert_eq!(entry(&evidence["before"], &stage, "leak")["adopted"], true);
        assert_eq!(
            run.stdout.matches(&format!("\n{leak} ")).count(),
            2,
            "{}",
            run.stdout
        );
        assert_eq!(stage.note("out/transcript.raw").get(..7), Some("READY\r\n"));
        assert_home_is_removed(&stage);
    }
}

#[test]
fn each_way_touches_only_the_root_or_the_terminal() {
    for (way, signal, reaches_child) in [
        ("hangup", libc::SIGHUP, false),
        ("interrupt", libc::SIGINT, true),
        ("terminate", libc::SIGTERM, false),
    ] {
        let stage = stage!();
        let steps = "spawn [ log-signals=child await=go ] log-signals=root say=READY await=go";
        let running = probe(
            &stage,
            options(&stage, PATIENT).word("--close").word(way),
            &stage.stray(steps),
        )
        .start();
        let log = |name| fs::read(stage.path(name)).unwrap_or_default();
        nostray_suite::wait_until("the root is signalled", || {
            !log("root").is_empty() && log("child").is_empty() != reaches_child
        });
        assert_eq!(log("root"), [signal as u8]);
        stage.mark("go");
        running.finish().assert_ended(0);
    }
}

#[test]
fn process_born_of_the_close_is_a_survivor_too() {
    nostray_suite::with_growing_timeout(|observe| {
        let stage = stage!();
        let program = stage.stray("say=READY read-all=input detach [ name=heir hang ]");
        let options = options(&stage, "--ready 1d --ready-on READY --close eof --observe")
            .word(observe.as_secs_f32().to_string());
        let run = probe(&stage, options, &program).run();
        run.assert_ended(LEAKED);
        (stage.has("heir") && evidence(&stage)["survivors"] == json!([stage.who("heir").pid])).then(
            || {
                assert!(run.stdout.contains("<orphan, new>"), "{}", run.stdout);
            },
        )
    });
}

#[test]
fn lines_are_typed_before_the_tree_is_recorded() {
    let stage = stage!();
    let program =
        stage.stray("say=READY read-line=one read-line=two spawn [ name=tool hang ] say=DONE hang");
    let options = options(&stage, PATIENT)
        .words("--record-on DONE --type -first --type")
        .word("sec ond");
    probe(&stage, options, &program).run().assert_ended(0);
    assert_eq!(
        [stage.note("one"), stage.note("two")],
        ["-first\n", "sec ond\n"]
    );
    entry(&evidence(&stage)["before"], &stage, "tool");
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
        let stage = stage!();
        let program = words.iter().fold(stage.stray("print-args ["), Script::word);
        let program = program
            .word("]")
            .words("pause=200ms name=program")
            .word(leak)
            .words("say=READY hang");
        let timing = if code == 0 { PATIENT } else { BRIEF };
        let options = options(&stage, timing)
            .words("--via-shell bash --close")
            .word(way);
        probe(&stage, options, &program).run().assert_ended(code);
        assert!(
            stage
                .note("out/transcript.raw")
                .contains(&(words.join("\0") + "\0"))
        );
        let before = &evidence(&stage)["before"];
        assert_eq!(before[0]["argv"], json!(["bash"]));
        assert_eq!(entry(before, &stage, "program")["ppid"], before[0]["pid"]);
    }
}

#[test]
fn home_is_private_and_goes_even_if_it_is_read_only() {
    let stage = stage!();
    let script = r#"ls -ld "$HOME" >mode; echo "$XDG_CONFIG_HOME" >config; ln -s "$PWD" "$HOME/link"
        mkdir -p "$HOME/a/b"; chmod 0 "$HOME/a"; printf '\033[6n'; stty raw; head -c 6 >answer; echo READY"#;
    let run = probe(
        &stage,
        options(&stage, PATIENT),
        &stage.program("sh").word("-c").word(script),
    )
    .run();
    assert_eq!(run.code(), 0);
    assert!(stage.note("mode").starts_with("drwx------"));
    assert!(Path::new(&stage.note("config")).starts_with(stage.path("tmp")));
    assert_eq!(stage.note("answer"), "\x1b[1;1R");
    assert_home_is_removed(&stage);
}

#[test]
fn evidence_is_masked_and_the_transcript_is_private() {
    let stage = stage!();
    let program = stage.stray("tag=--password=hunter2 say=READY hang");
    let run = probe(&stage, options(&stage, PATIENT), &program).run();
    run.assert_ended(0);
    assert!(!stage.note("out/probe.json").contains("hunter2"));
    let transcript = fs::metadata(stage.path("out/transcript.raw")).unwrap();
    assert_eq!(transcript.permissions().mode() & 0o077, 0);
}

#[test]
fn interrupted_probe_still_tidies_up() {
    let stage = stage!();
    let program = stage.stray("shape=daemon ready hang");
    let running = probe(&stage, options(&stage, PATIENT), &program)
        .with(sys::with_default_signals)
        .start_ready();
    sys::signal(running.pid(), libc::SIGINT);
    let run = running.finish();
    run.assert_left_nothing();
    assert_eq!(
        std::os::unix::process::ExitStatusExt::signal(&run.status),
        Some(libc::SIGINT)
    );
    assert_home_is_removed(&stage);
}

#[test]
fn text_that_never_comes_is_no_pass() {
    for (ready, steps, code, says) in [
        ("50ms", "hang", TIMED_OUT, "did not show 'READY'"),
        ("1d", "say=oops", FAILED, "without showing 'READY'"),
    ] {
        let stage = stage!();
        let run = probe(
            &stage,
            options(&stage, "--ready-on READY --ready").word(ready),
            &stage.stray(steps),
        )
        .run();
        run.assert_ended(code);
        run.assert_says(says);
        assert!(stage.has("out/transcript.raw") && !stage.has("out/probe.json"));
        assert_home_is_removed(&stage);
    }
}

#[test]
fn bad_requests_are_refused_before_anything_runs() {
    let stage = stage!();
    let program = stage.stray("ready");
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
        let run = probe(&stage, stage.nostray("probe").words(options), &command).run();
        assert_eq!(run.code(), code);
        run.assert_says(says);
        assert!(!stage.has("ready"));
        assert_home_is_removed(&stage);
    }
}
