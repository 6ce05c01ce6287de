//! `--dump`: gets a stack from each process by the means that suits its runtime.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use nostray::{Process, Signal};
use nostray_engine::text::program_name;

use super::{Deadline, MOST_PROCESSES, dumpers, send, stack};
use crate::report::hang::{Hang, HungProcess, Stack};

/// After a Go program has printed its stacks, whoever reads them has this long to pass them on.
const FORWARDING: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, PartialEq)]
enum Runtime {
    Go,
    Java,
    Python,
    Native,
}

/// `members` are the processes of `hang` that may be disturbed. Each stack is given to `found` as
/// soon as it is there.
pub fn dump(
    hang: &Hang,
    members: &[Process],
    deadline: Deadline<'_>,
    mut found: impl FnMut(Stack),
) {
    let targets = targets(hang, members);
    let (go, others): (Vec<_>, Vec<_>) = targets.iter().partition(|it| it.1 == Runtime::Go);
    let (sender, stacks) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        for (process, runtime, program) in others {
            let sender = sender.clone();
            let work = move || sender.send(from_dumper(*process, *runtime, program, deadline));
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        drop(sender);
        stacks.into_iter().for_each(&mut found);
    });
    // Go exits once it has printed its stacks, which may disturb the others, so it comes last.
    for &&(process, ..) in &go {
        found(by_signal(
            process,
            "Go prints them on its stderr, and exits",
            deadline,
        ));
    }
    for &&(process, ..) in &go {
        process.wait_gone(FORWARDING);
    }
    if !go.is_empty() {
        thread::sleep(FORWARDING);
    }
}

/// The processes that the cause names come first.
fn targets(hang: &Hang, members: &[Process]) -> Vec<(Process, Runtime, PathBuf)> {
    let mut processes = Vec::from_iter(&hang.processes);
    processes.sort_by_key(|it| !hang.pids.contains(&it.pid));
    let target = |about: &HungProcess| {
        let process = *members.iter().find(|it| it.pid() == about.pid)?;
        let has_stack = |it: &Stack| it.pid == about.pid && it.text.is_some();
        if hang.stacks.iter().any(has_stack) || !process.is_running() {
            return None;
        }
        let program = program_of(about);
        let runtime = runtime_of(&program)?;
        // The stack of a shell or of `make` would only say again that it waits for a child.
        let says_more = runtime != Runtime::Native || about.waiting_for.kind != "child";
        says_more.then_some((process, runtime, program))
    };
    (processes
        .into_iter()
        .filter_map(target)
        .take(MOST_PROCESSES))
    .collect()
}

/// Only Linux has the link.
fn program_of(process: &HungProcess) -> PathBuf {
    let link = std::fs::read_link(format!("/proc/{}/exe", process.pid));
    link.unwrap_or_else(|_| process.argv.first().unwrap_or(&process.name).into())
}

/// `None` for the `go` command, which takes `SIGQUIT` as an interrupt and prints nothing.
fn runtime_of(program: &Path) -> Option<Runtime> {
    let path = program.to_string_lossy();
    Some(match program_name(&path).to_ascii_lowercase().as_str() {
        "go" => return None,
        "java" | "javaw" => Runtime::Java,
        name if name.starts_with("python") => Runtime::Python,
        _ if is_built_by_go(program) => Runtime::Go,
        _ => Runtime::Native,
    })
}

/// Go's linker puts a build id near the start of the file: in a note for ELF, and otherwise in the
/// code.
fn is_built_by_go(program: &Path) -> bool {
    let mut start = Vec::new();
    if program.is_absolute() && program.is_file() {
        let _ = File::open(program).map(|file| file.take(32 * 1024).read_to_end(&mut start));
    }
    let has = |mark: &[u8]| start.windows(mark.len()).any(|bytes| bytes == mark);
    has(&[&4_u32.to_ne_bytes()[..], b"Go\0\0"].concat()) || has(b"\xff Go build ID: \"")
}

fn from_dumper(
    process: Process,
    runtime: Runtime,
    program: &Path,
    deadline: Deadline<'_>,
) -> Stack {
    let pid = process.pid().to_string();
    let jcmd = program.with_file_name(format!("jcmd{}", env::consts::EXE_SUFFIX));
    // These settings keep gdb from running scripts and from using the network.
    let gdb = [
        ["-nx", "-batch"],
        ["-iex", "set auto-load off"],
        ["-iex", "set debuginfod enabled off"],
        ["-p", &pid],
        ["-ex", "thread apply all -ascending backtrace 40"],
    ];
    let gdb = ("gdb", Path::new("gdb"), gdb.concat());
    let choices = match runtime {
        Runtime::Java => vec![("jcmd", &*jcmd, vec![&*pid, "Thread.print"])],
        Runtime::Python => vec![
            ("py-spy", Path::new("py-spy"), vec!["dump", "--pid", &pid]),
            gdb,
        ],
        _ => vec![gdb],
    };
    for (name, program, arguments) in &choices {
        match dumpers::run(program, arguments, deadline) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return stack(process, name, Err(format!("cannot run it: {error}"))),
            Ok(result) => return stack(process, name, result),
        }
    }
    let missing = match runtime {
        Runtime::Java => return by_signal(process, "the JVM prints them on its stdout", deadline),
        Runtime::Python => "neither py-spy nor gdb is installed",
        _ => "it is not installed",
    };
    stack(process, choices[0].0, Err(missing.into()))
}

fn by_signal(process: Process, effect: &str, deadline: Deadline<'_>) -> Stack {
    let sent = send(process, Signal::Quit, deadline);
    stack(process, "SIGQUIT", sent.and(Err(effect.into())))
}
