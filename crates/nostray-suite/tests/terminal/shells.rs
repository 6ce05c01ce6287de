//! Real interactive shells, with every kind of job.

use std::io::Write;

use nostray::terminal::{Close, Size, Terminal, close_all};
use nostray::{EndedBy, Ending};
use nostray_suite::sys::best_verdict;
use nostray_suite::{FOREVER, ProcessId, TestDir, test_dir, wait_until};

use crate::{patient_close, quick_close};

/// Each leaves a member named `job` that ignores polite signals, and then creates `ready`.
const JOBS: [&str; 8] = [
    r#""$S" "$D" deaf name=job ready hang"#,
    r#""$S" "$D" deaf name=job ready hang &"#,
    r#""$S" "$D" deaf name=job suspend hang; "$S" "$D" ready"#,
    r#"nohup "$S" "$D" deaf name=job ready hang >/dev/null 2>&1 &"#,
    r#""$S" "$D" deaf name=job ready hang & disown"#,
    r#""$S" "$D" spawn '[' own-session deaf name=job hang ']' ready hang &"#,
    r#"("$S" "$D" deaf name=job hang &); "$S" "$D" await=job ready"#,
    r#""$S" "$D" detach '[' deaf name=job hang ']'; "$S" "$D" ready"#,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Launched,
    Typed,
}

struct Tab {
    terminal: Terminal,
    shell: ProcessId,
    dir: TestDir,
}

impl Tab {
    fn open(shell: &str, start: Start, job: &str) -> Self {
        println!("{shell}, {start:?}: {job}");
        let dir = test_dir!();
        let no_startup_files = if shell == "zsh" { "-f" } else { "--norc" };
        let mut command = dir
            .program(shell)
            .word(no_startup_files)
            .word("-i")
            .command();
        let stray = dir.stray("");
        command.env("S", &stray.argv()[0]).env("D", dir.as_path());
        command
            .env("HOME", dir.as_path())
            .env("TERM", "xterm")
            .env_remove("HISTFILE");
        if start == Start::Launched {
            command.arg("-c").arg(format!("{job}\nread line"));
        }
        let mut terminal = command.spawn_terminal(Size::default()).unwrap();
        if start == Start::Typed {
            write!(terminal, "{job}\r").unwrap();
        }
        // A shell may wait for its prompt to be read.
        let output = terminal.attach().unwrap();
        std::thread::spawn(|| crate::rest_of(output));
        let shell = ProcessId::of(terminal.root().pid());
        dir.wait_ready();
        Self {
            terminal,
            shell,
            dir,
        }
    }

    #[track_caller]
    fn assert_running(&self) {
        let job = self.dir.who("job");
        assert!(self.shell.is_running() && job.is_running());
        assert!(
            self.terminal
                .members()
                .unwrap()
                .iter()
                .any(|member| member.pid() == job.pid)
        );
    }

    #[track_caller]
    fn assert_gone(&self) {
        self.dir.assert_gone();
        assert!(!self.shell.is_running());
    }
}

fn each_job_is_closed(shell: &str, start: Start) {
    for job in JOBS {
        for close in [quick_close(), Close::immediate().confirm_within(FOREVER)] {
            let tab = Tab::open(shell, start, job);
            tab.assert_running();
            let outcome = tab.terminal.close(close).unwrap();
            tab.assert_gone();
            assert_eq!(
                (outcome.verdict, outcome.ending),
                (best_verdict(), Ending::Forced)
            );
        }
    }
}

fn launched_jobs_are_closed(shell: &str) {
    each_job_is_closed(shell, Start::Launched);
}

fn typed_jobs_are_closed(shell: &str) {
    each_job_is_closed(shell, Start::Typed);
}

fn all_jobs_are_closed_at_once(shell: &str) {
    let tabs =
        [Start::Launched, Start::Typed].map(|start| JOBS.map(|job| Tab::open(shell, start, job)));
    let tabs = tabs.as_flattened();
    tabs.iter().for_each(Tab::assert_running);
    let outcomes = close_all(tabs.iter().map(|tab| &tab.terminal), quick_close(), FOREVER);
    tabs.iter().for_each(Tab::assert_gone);
    for (tab, outcome) in tabs.iter().zip(outcomes) {
        assert_eq!(outcome.verdict, best_verdict());
        let job = tab.dir.who("job").pid;
        assert!(
            outcome
                .processes
                .iter()
                .any(|member| member.process.pid() == job)
        );
    }
}

fn job_stopped_by_a_key_is_closed(shell: &str) {
    let mut tab = Tab::open(shell, Start::Typed, JOBS[0]);
    // The shell reads this line only once the job has stopped.
    tab.terminal
        .write_all(b"\x1a\"$S\" \"$D\" mark=prompted\r")
        .unwrap();
    tab.dir.wait_for("prompted");
    tab.assert_running();
    assert_eq!(
        tab.terminal.close(quick_close()).unwrap().verdict,
        best_verdict()
    );
    tab.assert_gone();
}

fn idle_shell_needs_only_the_hang_up(shell: &str) {
    let tab = Tab::open(shell, Start::Typed, r#""$S" "$D" ready"#);
    wait_until("the job is over", || {
        tab.terminal.members().unwrap().len() == 1
    });
    let outcome = tab.terminal.close(patient_close()).unwrap();
    tab.assert_gone();
    assert_eq!(
        (outcome.ended_by, outcome.ending),
        (EndedBy::Stop, Ending::Graceful)
    );
}

fn job_under_nohup_gets_its_grace(shell: &str) {
    let job = r#"nohup "$S" "$D" spawn '[' own-session await-term mark=tidied ']' ready reap=reaped >/dev/null 2>&1 &"#;
    let tab = Tab::open(shell, Start::Typed, job);
    let outcome = tab.terminal.close(patient_close()).unwrap();
    tab.assert_gone();
    assert!(tab.dir.has("tidied"));
    assert_eq!(outcome.ending, Ending::Graceful);
}

macro_rules! in_each_shell {
    ($($check:ident)*) => {
        in_each_shell!(bash: $($check)*);
        in_each_shell!(zsh: $($check)*);
    };
    ($shell:ident: $($check:ident)*) => {
        mod $shell {
            $(
                #[test]
                fn $check() {
                    let shell = stringify!($shell);
                    nostray_suite::needs!(shell, "--version");
                    super::$check(shell);
                }
            )*
        }
    };
}

in_each_shell! {
    launched_jobs_are_closed typed_jobs_are_closed all_jobs_are_closed_at_once
    job_stopped_by_a_key_is_closed idle_shell_needs_only_the_hang_up job_under_nohup_gets_its_grace
}
