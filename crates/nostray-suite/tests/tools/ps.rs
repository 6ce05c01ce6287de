use nostray_suite::{FAILED, Guard, test_dir};
use serde_json::json;

use crate::{entry, json_of, tool, unowned};

#[test]
fn tree_is_drawn_with_its_facts() {
    let dir = test_dir!();
    let steps = "set=NOSTRAY_TEST=api::boots spawn [ name=server listen=port ballast=32 unset=NOSTRAY_TEST spawn [ name=worker hang ] hang ] spawn [ name=last hang ] ready hang";
    let _root = unowned(&dir, steps);
    let answer = json_of(&tool(&dir, "ps --json").run());
    let [root, server, worker] =
        ["root", "server", "worker"].map(|name| entry(&answer["processes"], &dir, name));
    assert_eq!(
        (&answer["schema"], &answer["processes"][0]),
        (&json!(1), root)
    );
    assert_eq!(
        (&server["ppid"], &worker["ppid"]),
        (&root["pid"], &server["pid"])
    );
    assert!(server["memory_bytes"].as_u64().unwrap() >= 32 << 20);
    assert_eq!(
        [root, server, worker].map(|entry| entry["test"].as_str()),
        [None, Some("api::boots"), Some("api::boots")]
    );
    if cfg!(target_os = "linux") {
        assert_eq!(
            server["ports"].to_string(),
            format!("[{}]", dir.note("port"))
        );
    }

    let text = tool(&dir, "ps").run().stdout;
    let line = |name| {
        let pid = format!("{} ", dir.who(name).pid);
        text.lines()
            .find(|line| line.starts_with(&pid))
            .expect(name)
    };
    assert!(
        line("server").contains("api::boots") && line("server").contains("─ "),
        "{text}"
    );
    let depth = |name| line(name).chars().position(|character| character == '─');
    assert!(
        depth("root").is_none()
            && depth("server") < depth("worker")
            && depth("server") == depth("last"),
        "{text}"
    );
}

#[test]
fn command_lines_stay_text() {
    let dir = test_dir!();
    let script = dir.stray("name=root ready hang").word("tag=\x1b[2J\nx");
    let _root = Guard::new(&dir, script).start_ready();
    let text = tool(&dir, "ps").run().stdout;
    assert!(
        text.contains(r"\u{1b}[2J\nx") && !text.contains('\x1b'),
        "{text}"
    );
}

#[test]
fn missing_process_is_named() {
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.nostray("ps 2147483644")).run();
    assert_eq!((run.code(), &*run.stdout), (FAILED, ""));
    run.assert_says("process 2147483644 is not running");
}

#[cfg(unix)]
#[test]
fn zombies_and_stopped_processes_are_marked() {
    let dir = test_dir!();
    let _root = unowned(
        &dir,
        "spawn [ name=stopped suspend ] await-stop zombie [ name=dead ] ready hang",
    );
    let answer = json_of(&tool(&dir, "ps --json").run());
    let text = tool(&dir, "ps").run().stdout;
    nostray_suite::sys::signal(dir.who("stopped").pid, libc::SIGKILL);
    let states = ["stopped", "dead"].map(|name| &entry(&answer["processes"], &dir, name)["state"]);
    assert_eq!(states, ["stopped", "zombie"]);
    assert_eq!(text.matches("<zombie>").count(), 1, "{text}");
}

#[cfg(target_os = "linux")]
#[test]
fn orphan_that_hangs_a_run_is_named_with_its_reader() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let pipeline = r#""$@" run [ spawn [ name=holder hang ] detach [ name=harmless hang ] ] ready | "$@" name=reader copy"#;
    let command = dir.program("sh").word("-c").word(pipeline).word("sh");
    let command = dir
        .stray("")
        .argv()
        .iter()
        .fold(command, |command, word| command.word(word));
    let guard = dir.guard("", command).start_ready();
    let (holder, reader) = (dir.who("holder").pid, dir.who("reader").pid);
    let ps = |options| {
        Guard::new(
            &outside,
            outside.nostray(options).word(guard.pid().to_string()),
        )
        .run()
    };

    let processes = &json_of(&ps("ps --json"))["processes"];
    let facts = ["holder", "harmless", "reader"].map(|name| {
        let entry = entry(processes, &dir, name);
        json!([entry["adopted"], entry["blocks"]])
    });
    assert_eq!(
        facts,
        [
            json!([true, [reader]]),
            json!([true, []]),
            json!([false, []])
        ]
    );
    assert_eq!(processes[1]["keeper"], true);
    let text = ps("ps").stdout;
    assert_eq!(text.matches("<orphan>").count(), 2, "{text}");
    let last = text.lines().last().unwrap();
    assert!(
        last.starts_with(&format!("pid {holder} "))
            && last.contains(&format!("holds a pipe that pid {reader} ")),
        "{text}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn daemon_is_marked_under_any_subreaper() {
    let dir = test_dir!();
    let steps = "subreaper run [ own-session spawn [ name=daemon hang ] ] detach [ name=own hang ] ready hang";
    let _root = unowned(&dir, steps);
    let processes = &json_of(&tool(&dir, "ps --json").run())["processes"];
    assert_eq!(
        ["daemon", "own"].map(|name| &entry(processes, &dir, name)["adopted"]),
        [true, false]
    );
}
