//! What needs signals, terminals, descriptors or file modes.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;

use nostray_suite::sys::{Terminal, best_verdict_name, in_new_session, inheriting, signal};
use nostray_suite::{FAILED, ProcessId, UNCONFIRMED, needs, test_dir, wait_until};

use crate::state::only_record;
use crate::*;

fn own_process(dir: &TestDir, key: &str) -> ProcessId {
    ProcessId::of(only_record(dir).1[key]["pid"].as_u64().unwrap() as u32)
}

#[test]
fn a_guard_that_is_asked_sends_one_term_and_gives_its_own_grace() {
    let dir = test_dir!();
    let fixture = dir.stray("log-signals=signals ready await=go");
    let guard = running(&dir, around(&dir, "run --grace 1d", &fixture));
    let stop = dir.nostray(&format!("stop --json {}", guard.pid()));
    let signals = || fs::read(dir.path("signals")).unwrap_or_default();
    let answer = std::thread::scope(|scope| {
        let stop = scope.spawn(|| Answer::of(&mut command(&dir, &stop)));
        wait_until("the signal arrives", || signals().contains(&15));
        dir.mark("go");
        stop.join().unwrap().json()
    });
    dir.assert_gone();
    assert_eq!(answer["tree"], best_verdict_name());
    assert_eq!(signals().iter().filter(|&&it| it == 15).count(), 1);
    assert_eq!(guard.finish().code(), 0);
}

#[test]
fn the_terminals_shell_is_the_owner_and_without_one_start_refuses() {
    let dir = test_dir!();
    let line = around(&dir, "start --name dev --grace 50ms", &dir.stray(SERVER));
    Answer::of(in_new_session(&mut command(&dir, &line))).assert_failed(FAILED, "--owner none");

    let mut terminal = Terminal::open();
    let mut shell = command(&dir, &line.after_shell(r#""$@"; read -r line"#));
    let mut shell = terminal.attach(&mut shell).spawn().unwrap();
    terminal.wait_to_show("started");
    dir.wait_ready();
    assert_eq!(guards(&dir)[0]["owners"][0], shell.id());
    terminal.press("\n");
    shell.wait().unwrap();
    dir.wait_gone();
}

#[test]
fn a_started_command_holds_no_other_descriptor_of_the_caller() {
    let dir = test_dir!();
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut start = command(&dir, &start_line(&dir, "--name dev", SERVER));
    Answer::of(inheriting(&mut start, writer.as_raw_fd())).passed();
    drop(writer);
    reader.read_to_end(&mut Vec::new()).unwrap();
    dir.wait_ready();
    dir.assert_only_running(&["server", "daemon"]);
    nostray(&dir, "stop dev").passed();
}

#[test]
fn what_the_command_writes_while_an_enclosing_guard_stops_it_is_logged() {
    let dir = test_dir!();
    let server = dir.stray("cue=armed await-term say=saved");
    let start = around(&dir, "start --name dev --owner none --grace 1d", &server);
    let shell = dir.stray("call").block(&start).words("await=armed");
    Answer::of(&mut command(
        &dir,
        &around(
            &dir,
            "contain --settle 0 --grace 1d --stop-order together",
            &shell,
        ),
    ))
    .passed();
    assert!(nostray(&dir, "logs dev").passed().stdout.contains("saved"));
}

#[test]
fn a_guard_killed_with_its_keeper_is_not_called_gone_and_its_processes_are_marked() {
    let dir = test_dir!();
    start(
        &dir,
        "--name dev",
        "name=server print-env=NOSTRAY_GUARD ready hang",
    )
    .passed();
    dir.wait_ready();
    let own = ["guard", "keeper"].map(|key| own_process(&dir, key));
    // Each would stop the tree on seeing the other die.
    for number in [libc::SIGSTOP, libc::SIGKILL] {
        own.iter().for_each(|process| signal(process.pid, number));
    }
    wait_until("both are dead", || !own.iter().any(|it| it.is_running()));
    assert!(guards(&dir).is_empty());
    let still_runs = format!("still runs as pid {}", dir.who("server").pid);
    for verb in ["stop", "wait"] {
        nostray(&dir, &format!("{verb} dev")).assert_failed(UNCONFIRMED, &still_runs);
    }
    let id = nostray(&dir, "logs dev").passed().stdout;
    assert!(
        only_record(&dir)
            .0
            .ends_with(format!("guard-{}.json", id.trim_end_matches(['\0', '\n'])))
    );
    assert!(
        start(&dir, "--name dev", "")
            .passed()
            .stderr
            .contains(&still_runs)
    );
}

#[test]
fn a_killed_keeper_or_guard_still_leaves_a_report() {
    for (victim, cause) in [("keeper", "keeper_lost"), ("guard", "owner")] {
        let dir = test_dir!();
        start_server(&dir);
        signal(own_process(&dir, victim).pid, libc::SIGKILL);
        let answer: Value = serde_json::from_str(&nostray(&dir, "wait dev --json").stdout).unwrap();
        assert_eq!(answer["report"]["ended_by"], cause);
    }
}

#[test]
fn the_state_is_private_and_a_folder_that_is_not_is_refused() {
    let dir = test_dir!();
    start(&dir, "--name dev", "say=hello").passed();
    nostray(&dir, "wait dev").passed();
    let folder = state_folder(&dir);
    for path in [state_files(&dir), vec![folder.clone()]].concat() {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
    fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
    nostray(&dir, "ps").assert_failed(FAILED, "other users have access");
}

#[test]
fn bash_completes_names() {
    needs!("bash", "--version");
    let dir = test_dir!();
    start(&dir, "--name dev", "").passed();
    let script = r#"program=$1; nostray() { "$program" "$@"; }; eval "$(nostray completions bash)"
        COMP_WORDS=(nostray stop d); COMP_CWORD=2
        $(complete -p nostray | sed 's/.*-F \([^ ]*\).*/\1/') nostray d stop; echo "${COMPREPLY[@]}""#;
    let bash = dir.program("bash").word("-c").word(script).word("bash");
    let line = bash.word(&dir.nostray("").argv()[0]);
    assert_eq!(Answer::of(&mut command(&dir, &line)).stdout, "dev\n");
}
