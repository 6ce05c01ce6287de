//! `nostray strays`. It looks at every process of the user, so each test that stops something gives
//! `--under` with its own folder, or runs in a PID namespace of its own.

use std::fs;
use std::process::Stdio;

use nostray::Process;
use nostray_suite::{FAILED, skip_unless, test_dir};
use serde_json::json;

use crate::state::only_record;
use crate::*;

const GUARDED: &str = "under a guard no process is a stray";

fn is_suite_guarded() -> bool {
    let describe = |pid| Process::of(pid).and_then(|it| it.describe()).ok();
    let above = std::iter::successors(describe(std::process::id()), |it| describe(it.ppid));
    above.take(64).any(|it| it.name == "nostray-keeper")
}

fn strays_line(dir: &TestDir, options: &str) -> Script {
    let under = dir.nostray("strays --grace 50ms --under");
    under.word(dir.as_path()).words(options)
}

#[track_caller]
fn strays(dir: &TestDir, options: &str) -> Answer {
    Answer::of(&mut command(dir, &strays_line(dir, options)))
}

/// Exactly the fixtures with these names are listed, each with this evidence.
#[track_caller]
fn assert_listed(dir: &TestDir, expected: &[(&str, &str)]) {
    let answer = strays(dir, "--json").json();
    let listed = answer["strays"].as_array().unwrap().iter();
    let mut listed = Vec::from_iter(listed.map(|it| json!([it["pid"], it["evidence"]])));
    let entry = |&(name, evidence): &(&str, &str)| json!([dir.who(name).pid, evidence]);
    let mut expected = Vec::from_iter(expected.iter().map(entry));
    for entries in [&mut listed, &mut expected] {
        entries.sort_by_key(Value::to_string);
    }
    assert_eq!(listed, expected);
}

/// Runs the steps with no guard, as if in a terminal, until the first process has exited.
fn abandon(dir: &TestDir, steps: &str) {
    let mut fixture = dir.stray(steps).bare();
    assert!(fixture.env("TERM", "xterm").status().unwrap().success());
}

fn spare(dir: &TestDir, steps: &str) {
    let fixture = dir.stray(&format!("detach [ name=kept tag=kept {steps} hang ]"));
    let run = around(dir, "contain --spare tag=kept", &fixture);
    // On Windows the spared process would inherit a pipe for the output, and keep it open.
    let mut run = command(dir, &run);
    run.stdout(Stdio::null()).stderr(Stdio::null());
    assert!(run.status().unwrap().success());
}

#[test]
fn a_spared_process_is_listed_and_is_stopped_only_with_consent() {
    skip_unless!(!is_suite_guarded(), GUARDED);
    let dir = test_dir!();
    assert_eq!(strays(&dir, "").passed().stdout, "no stray was found\n");
    spare(&dir, "spawn [ name=child tag=kept listen=port deaf hang ]");
    assert_listed(&dir, &[("kept", "spared")]);
    let text = strays(&dir, "").passed().stdout;
    let port = dir.note("port");
    // Wine does not say whose a port is.
    assert!(text.contains(&format!("port {port})")) || nostray_suite::sys::is_wine());
    assert!(text.contains("), with 1 descendant"));
    assert!(text.contains("spared by an earlier run"));

    strays(&dir, "--stop").assert_failed(FAILED, "needs --yes");
    strays(&dir, "--yes").assert_failed(FAILED, "--stop");
    strays(&dir, "--stop --yes --older-than 1d").passed();
    dir.assert_only_running(&["kept", "child"]);
    let answer = strays(&dir, "--stop --yes --json").json();
    dir.assert_gone();
    assert_eq!(answer["tree"], "observed");
    assert_eq!(answer["processes"].as_array().unwrap().len(), 2);
    assert_eq!(answer["strays"][0]["pid"], dir.who("kept").pid);
}

#[test]
fn an_orphan_is_suspected_and_a_child_or_a_guards_member_is_not() {
    skip_unless!(!is_suite_guarded(), GUARDED);
    let (dir, other) = (test_dir!(), test_dir!());
    let members = "name=server run [ detach [ name=daemon hang ] ] ready hang";
    start(&dir, "--name dev", members).passed();
    dir.wait_ready();
    let mut child = dir.stray("name=child hang").bare().spawn().unwrap();
    abandon(
        &dir,
        "detach [ name=orphan tag=--token=hunter2hunter2 hang ]",
    );
    abandon(&other, "detach [ name=elsewhere hang ]");
    dir.wait_for("child");
    assert_listed(&dir, &[("orphan", "suspected")]);
    for options in ["", "--json"] {
        assert!(!strays(&dir, options).stdout.contains("hunter2"));
    }
    strays(&dir, "--stop --yes").passed();
    dir.assert_only_running(&["server", "daemon", "child"]);
    other.assert_only_running(&["elsewhere"]);
    nostray(&dir, "stop dev").passed();
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn a_record_counts_only_where_the_system_agrees() {
    skip_unless!(!is_suite_guarded(), GUARDED);
    let dir = test_dir!();
    spare(&dir, "");
    let (path, record) = only_record(&dir);
    for (field, value) in [
        ("/pid_space/boot", json!("earlier")),
        ("/pid_space/namespace", json!("another")),
        ("/end/left/0/start", json!(1)),
        ("/end/left/0/start", json!(u64::MAX)),
        ("/end/left", json!("damaged")),
    ] {
        let mut changed = record.clone();
        *changed.pointer_mut(field).unwrap() = value;
        fs::write(&path, changed.to_string()).unwrap();
        let answer = strays(&dir, "--json").json();
        assert!(answer["strays"][0]["guard"].is_null(), "{field}");
    }
    fs::write(&path, record.to_string()).unwrap();
    assert_listed(&dir, &[("kept", "spared")]);
    nostray(&dir, "strays --under missing").assert_failed(FAILED, "--under 'missing'");
}

#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::os::unix::net::UnixListener;

    use nostray_suite::sys::{Terminal, signal};
    use nostray_suite::{ProcessId, wait_until};

    use super::*;

    #[test]
    fn what_a_killed_guard_left_is_found_and_stopped() {
        skip_unless!(!is_suite_guarded(), GUARDED);
        let dir = test_dir!();
        let steps = "name=server run [ detach [ name=daemon hang ] ] ready hang";
        start(&dir, "--name dev", steps).passed();
        dir.wait_ready();
        assert_listed(&dir, &[]);
        let record = only_record(&dir).1;
        let own = ["guard", "keeper"].map(|key| record[key]["pid"].as_u64().unwrap() as u32);
        let own = own.map(ProcessId::of);
        // Each would stop the tree on seeing the other die.
        for number in [libc::SIGSTOP, libc::SIGKILL] {
            own.iter().for_each(|process| signal(process.pid, number));
        }
        wait_until("both are dead", || !own.iter().any(|it| it.is_running()));
        let left = [("server", "killed_guard"), ("daemon", "killed_guard")];
        assert_listed(&dir, &left);
        let text = strays(&dir, "--stop --yes").passed().stdout;
        dir.assert_gone();
        assert!(text.contains("left by the guard 'dev'"));
    }

    #[test]
    fn a_detached_command_is_listed_without_its_guard() {
        skip_unless!(!is_suite_guarded(), GUARDED);
        let dir = test_dir!();
        let listener = UnixListener::bind(dir.path("host.sock")).unwrap();
        let fixture = dir.stray("name=root ready hang");
        let guard = running(&dir, around(&dir, "contain --control host.sock", &fixture));
        let mut host = listener.accept().unwrap().0;
        writeln!(host, r#"{{"v":1,"id":1,"op":"detach"}}"#).unwrap();
        wait_until("the guard has let go", || {
            strays(&dir, "").stdout.contains("detached by")
        });
        assert_listed(&dir, &[("root", "detached")]);
        strays(&dir, "--stop --yes").passed();
        dir.assert_gone();
        drop(host);
        guard.finish();
    }

    #[test]
    fn on_a_terminal_it_shows_the_list_and_asks() {
        skip_unless!(!is_suite_guarded(), GUARDED);
        let dir = test_dir!();
        spare(&dir, "");
        for (keys, code) in [("\n", FAILED), ("y\n", 0)] {
            dir.assert_only_running(&["kept"]);
            let mut terminal = Terminal::open();
            let mut asking = command(&dir, &strays_line(&dir, "--stop"));
            let mut asking = terminal.attach(&mut asking).spawn().unwrap();
            assert!(terminal.wait_to_show("[y/N]").contains("spared by"));
            terminal.press(keys);
            terminal.wait_to_show(if code == 0 { "gone" } else { "nothing was" });
            assert_eq!(asking.wait().unwrap().code(), Some(code));
        }
        dir.assert_gone();
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use nostray_suite::needs;
    use nostray_suite::sys::Terminal;

    use super::*;

    const UNSHARE: &str = "--map-root-user --pid --fork --kill-child --mount-proc";

    /// The script is process 1 of a new PID namespace, and `"$@"` is the `nostray` command.
    fn in_namespace(dir: &TestDir, script: &str) -> Command {
        let script = format!("set -eu; [ $$ = 1 ]; export TERM=xterm\n{script}");
        let shell = dir.nostray("").after_shell(&script);
        let unshare = dir.program("unshare").words(UNSHARE);
        command(dir, &shell.argv().iter().fold(unshare, Script::word))
    }

    #[test]
    fn without_a_filter_the_suspected_are_left() {
        needs!("unshare", "-rpf", "--mount-proc", "true");
        let dir = test_dir!();
        let script = r#"
            "$@" run --spare 601 -- sh -c 'sleep 601 & echo $! >spared' >/dev/null 2>&1
            setsid sh -c 'sleep 602 & echo $! >orphan'
            "$@" strays --stop --yes
            kill -0 "$(cat spared)" 2>/dev/null && exit 3
            kill -0 "$(cat orphan)"
            "$@" strays --stop --yes --older-than 0
            ! kill -0 "$(cat orphan)" 2>/dev/null"#;
        let answer = Answer::of(&mut in_namespace(&dir, script)).passed();
        assert!(answer.stderr.contains("leaving 1 only suspected"));
    }

    #[test]
    fn a_pid_that_is_recycled_while_the_question_is_open_is_not_signalled() {
        let recycle = "echo 9 >/proc/sys/kernel/ns_last_pid";
        needs!("unshare", "-rpf", "--mount-proc", "sh", "-c", recycle);
        let dir = test_dir!();
        let script = r#"
            "$@" run --spare 601 -- sh -c 'sleep 601 & echo $! >spared' >/dev/null 2>&1
            read -r pid <spared
            (
                until [ -e asked ]; do sleep 0.02; done
                kill -9 "$pid"
                while [ -e "/proc/$pid" ]; do sleep 0.02; done
                echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid
                sleep 601 &
                [ $! = "$pid" ] && echo recycled
                wait
            ) &
            "$@" strays --under . --stop
            "$@" strays --under . --stop --yes
            grep State "/proc/$pid/status""#;
        let mut terminal = Terminal::open();
        let mut shell = in_namespace(&dir, script);
        let mut shell = terminal.attach(&mut shell).spawn().unwrap();
        terminal.wait_to_show("[y/N]");
        dir.mark("asked");
        terminal.wait_to_show("recycled");
        terminal.press("y\n");
        let screen = terminal.wait_to_show("(sleeping)");
        assert!(screen.contains("nothing to stop") && screen.contains("no stray was found"));
        assert!(shell.wait().unwrap().success());
    }

    #[test]
    fn services_applications_and_agents_are_not_listed_but_a_headless_browser_is() {
        skip_unless!(!is_suite_guarded(), GUARDED);
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let library = maps.split_whitespace().find(|it| it.contains("/libgcc_s"));
        skip_unless!(library.is_some(), "static programs load no library");
        let dir = test_dir!();
        fs::copy(library.unwrap(), dir.path("libX11.so.6")).unwrap();
        let stray = dir.stray("").argv()[0].clone();
        std::os::unix::fs::symlink(stray, dir.path("ssh-agent")).unwrap();
        for (name, script) in [
            ("service", r#"SYSTEMD_EXEC_PID=$$ exec "$@" hang"#),
            ("editor", r#"LD_PRELOAD=./libX11.so.6 exec "$@" hang"#),
            ("wrapper", r#"LD_PRELOAD=./libX11.so.6 "$@" hang; true"#),
            ("agent", r#"shift; exec ./ssh-agent "$@" hang"#),
            (
                "browser",
                r#"LD_PRELOAD=./libX11.so.6 exec "$@" tag=--headless hang"#,
            ),
        ] {
            let program = dir.stray(&format!("name={name}")).after_shell(script);
            let mut line = program.after_shell(r#"setsid "$@" &"#).bare();
            assert!(line.env("TERM", "xterm").status().unwrap().success());
            dir.wait_for(name);
        }
        assert_listed(&dir, &[("browser", "suspected")]);
    }
}
