//! The trials. Each signals only processes that it started, and fails by returning the cause.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nostray::terminal::{Close, Size};
use nostray::{EndedBy, Stop};

use super::fixture::{ECHO_STATUS, FAREWELL, Part, TEST_NAME};
use super::trial::{OUTPUT, READY, STARTED, Trial, expect};
use crate::report::Report;
use crate::status::{LEAKED, TIMED_OUT};

pub struct Case {
    pub name: &'static str,
    pub claim: &'static str,
    pub run: fn(&Trial) -> io::Result<()>,
}

const fn case(name: &'static str, claim: &'static str, run: fn(&Trial) -> io::Result<()>) -> Case {
    Case { name, claim, run }
}

#[rustfmt::skip]
pub const CASES: [Case; 14] = [
    case("unchanged", "input, output and exit status pass through", unchanged),
    case("leak", "a leak is stopped, and named with its port", leak),
    case("daemon", "so is a daemon that forks twice and drops its environment", daemon),
    case("test", "a leak is traced to its test", test),
    case("stranger", "a process outside the command is left alone", stranger),
    case("timeout", "a timeout leaves nothing running", timeout),
    case("killed-guard", "nothing outlives a nostray that is killed", killed_guard),
    case("killed-owner", "nothing outlives the process that --owner names", killed_owner),
    case("closed-input", "nothing outlives the input, under --owner stdin", closed_input),
    case("start-stop", "what nostray start began, nostray stop ends", start_stop),
    case("library", "a stop by the library leaves nothing running", library),
    case("killed-host", "nothing outlives a program that uses the library", killed_host),
    case("terminal-close", "closing a terminal leaves nothing running", terminal_close),
    case("terminal-output", "a terminal keeps a short command's output", terminal_output),
];

fn expect_status(status: ExitStatus, wanted: i32) -> io::Result<()> {
    let otherwise = format!("nostray ended with {status}, not with {wanted}");
    expect(status.code() == Some(wanted), otherwise)
}

/// Runs a guard to its end, and checks that it has left nothing.
fn run_to_end(trial: &Trial, mut guard: Command, wanted: i32) -> io::Result<Report> {
    let (status, report) = (guard.status()?, trial.report()?);
    trial.expect_gone(report.tree)?;
    expect_status(status, wanted).map(|()| report)
}

fn kill_when_ready(trial: &Trial, mut child: Child) -> io::Result<()> {
    trial.wait_for(READY)?;
    child.kill()?;
    child.wait()?;
    trial.expect_gone_soon()
}

fn unchanged(trial: &Trial) -> io::Result<()> {
    const INPUT: &str = "one line,\r\nand a part of another: \u{e9}\0";
    let mut guard = trial.run("", Part::Echo)?.stdin(Stdio::piped()).spawn()?;
    (guard.stdin.take()).map_or(Ok(()), |mut input| input.write_all(INPUT.as_bytes()))?;
    expect_status(guard.wait()?, ECHO_STATUS)?;
    let output = trial.read(OUTPUT)?;
    expect(output == INPUT, format!("the output was {output:?}"))
}

fn leak(trial: &Trial) -> io::Result<()> {
    let report = run_to_end(trial, trial.run("", Part::Leaker)?, LEAKED)?;
    let [leak] = &report.processes[..] else {
        let count = report.processes.len();
        return expect(false, format!("{count} processes were reported, not 1"));
    };
    let is_named = leak.argv.contains(&Part::Server.name());
    expect(is_named, "its command line was not reported")?;
    let port = trial.read(STARTED)?.parse().unwrap_or(0);
    let has_port = port == 0 || leak.ports == [port];
    expect(has_port, "its port was not reported")
}

fn daemon(trial: &Trial) -> io::Result<()> {
    run_to_end(trial, trial.run("", Part::Launcher)?, LEAKED).map(drop)
}

fn test(trial: &Trial) -> io::Result<()> {
    let report = run_to_end(trial, trial.run("", Part::Runner)?, LEAKED)?;
    let mut tests = report.processes.iter().map(|it| it.test.as_deref());
    let is_named = tests.any(|test| test == Some(TEST_NAME));
    expect(is_named, "the report did not name the test")
}

/// The stranger is the guard's sibling: it has the same program, group and session as the command,
/// and is younger.
fn stranger(trial: &Trial) -> io::Result<()> {
    let mut guard = trial.run("--owner stdin --eof-wait=0", Part::Service)?;
    let mut guard = guard.stdin(Stdio::piped()).spawn()?;
    trial.wait_for(READY)?;
    let mut stranger = trial.unguarded(Part::Bystander)?.spawn()?;
    guard.wait()?;
    let is_listed = (trial.report()?.processes.iter()).any(|it| it.pid == stranger.id());
    expect(stranger.try_wait()?.is_none(), "it was stopped")?;
    stranger.kill()?;
    stranger.wait()?;
    expect(!is_listed, "it was reported")
}

fn timeout(trial: &Trial) -> io::Result<()> {
    let mut status = trial.run("--timeout=1s", Part::Service)?.status()?;
    // On a slow machine the time can run out before the processes have started.
    if !trial.has(READY) {
        let _ = std::fs::remove_file(trial.folder.join(STARTED));
        status = trial.run("--timeout=5s", Part::Service)?.status()?;
    }
    trial.expect_gone(trial.report()?.tree)?;
    expect_status(status, TIMED_OUT)
}

fn killed_guard(trial: &Trial) -> io::Result<()> {
    let mut guard = trial.around("contain --grace=200ms", Part::Service)?;
    kill_when_ready(trial, guard.spawn()?)
}

fn killed_owner(trial: &Trial) -> io::Result<()> {
    let owner = trial.unguarded(Part::Bystander)?.spawn()?;
    let words = format!("contain --grace=200ms --owner {}", owner.id());
    let mut guard = trial.around(&words, Part::Service)?.spawn()?;
    kill_when_ready(trial, owner)?;
    guard.wait().map(drop)
}

fn closed_input(trial: &Trial) -> io::Result<()> {
    let mut guard = trial.run("--owner stdin --eof-wait=0", Part::Service)?;
    let mut guard = guard.stdin(Stdio::piped()).spawn()?;
    trial.wait_for(READY)?;
    drop(guard.stdin.take());
    guard.wait()?;
    let report = trial.report()?;
    trial.expect_gone(report.tree)?;
    let has_owner_gone = report.ended_by == EndedBy::Owner;
    expect(has_owner_gone, "something else ended the command")
}

fn start_stop(trial: &Trial) -> io::Result<()> {
    let doctor = std::process::id();
    let words = format!("start --name trial --grace=200ms --owner {doctor}");
    expect_status(trial.around(&words, Part::Service)?.status()?, 0)?;
    trial.wait_for(READY)?;
    expect_status(trial.nostray("stop trial --grace=200ms")?.status()?, 0)?;
    expect(trial.is_empty()?, "a process was still running")
}

fn library(trial: &Trial) -> io::Result<()> {
    let mut tree = trial.under_library(Part::Service).spawn()?;
    trial.wait_for(READY)?;
    let stop = Stop::default().grace(Duration::from_millis(200));
    trial.expect_gone(tree.stop(stop.end_of_input(None))?.verdict)
}

fn killed_host(trial: &Trial) -> io::Result<()> {
    kill_when_ready(trial, trial.unguarded(Part::Host)?.spawn()?)
}

fn terminal_close(trial: &Trial) -> io::Result<()> {
    let terminal = (trial.under_library(Part::Service)).spawn_terminal(Size::default())?;
    trial.wait_for(READY)?;
    trial.expect_gone(terminal.close(Close::immediate())?.verdict)
}

fn terminal_output(trial: &Trial) -> io::Result<()> {
    let mut terminal = (trial.under_library(Part::Farewell)).spawn_terminal(Size::default())?;
    // macOS discards what nobody has read within 0.6 s of the terminal's last close.
    std::thread::sleep(Duration::from_secs(1));
    let (mut output, mut chunk) = (String::new(), [0; 1024]);
    while !output.contains(FAREWELL) {
        let length = terminal.read(&mut chunk)?;
        expect(length > 0, format!("the output was {output:?}"))?;
        output += &String::from_utf8_lossy(&chunk[..length]);
    }
    Ok(())
}
