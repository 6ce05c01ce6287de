//! `nostray` without features. The `outside` tests also compile this file, with none turned on.

use std::error::Error;
use std::ffi::OsStr;
use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::io::{PipeReader, PipeWriter};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, ChildStdin, ChildStdout, ExitStatus};
use std::time::Duration;

use nostray::*;

fn ended_by_traits()
where
    EndedBy: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash,
{
}
const _: EndedBy = EndedBy::Exit;
const _: EndedBy = EndedBy::Timeout;
const _: EndedBy = EndedBy::Owner;
const _: EndedBy = EndedBy::Stop;
const _: EndedBy = EndedBy::KeeperLost;

fn ending_traits()
where
    Ending: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash
        + Display,
{
}
const _: Ending = Ending::Graceful;
const _: Ending = Ending::AbnormalExit;
const _: Ending = Ending::Forced;

fn fate_traits()
where
    Fate: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash
        + Display,
{
}
const _: Fate = Fate::Terminated;
const _: Fate = Fate::Killed;
const _: Fate = Fate::Running;

fn judgement_traits()
where
    Judgement: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash,
{
}
const _: Judgement = Judgement::Leak;
const _: Judgement = Judgement::Allowed;
const _: Judgement = Judgement::Spared;
const _: Judgement = Judgement::Stopped;

fn member_traits()
where
    Member:
        Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Display,
{
}
const _: fn(Member) -> Process = |it| it.process;
const _: fn(Member) -> Description = |it| it.description;
const _: fn(Member) -> Judgement = |it| it.verdict;
const _: fn(Member) -> Fate = |it| it.fate;
const _: fn(Member) -> Vec<Stream> = |it| it.holds;

fn outcome_traits()
where
    Outcome: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq,
{
}
const _: fn(Outcome) -> Verdict = |it| it.verdict;
const _: fn(Outcome) -> Ending = |it| it.ending;
const _: fn(Outcome) -> EndedBy = |it| it.ended_by;
const _: fn(Outcome) -> Option<ExitStatus> = |it| it.status;
const _: fn(Outcome) -> Duration = |it| it.elapsed;
const _: fn(Outcome) -> usize = |it| it.forgiven;
const _: fn(Outcome) -> Vec<Description> = |it| it.unreaped;
const _: fn(Outcome) -> Vec<Member> = |it| it.processes;
const _: fn(Outcome) -> Vec<Loss> = |it| it.lost;
const _: fn(&Outcome) -> bool = Outcome::leaked;
fn call_outcome_leaks(this: &Outcome) -> impl Iterator<Item = &Member> {
    Outcome::leaks(this)
}
fn call_outcome_survivors(this: &Outcome) -> impl Iterator<Item = &Member> {
    Outcome::survivors(this)
}

fn parse_duration_error_traits()
where
    ParseDurationError: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Debug
        + PartialEq
        + Eq
        + Display
        + Error,
{
}

fn verdict_traits()
where
    Verdict: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash
        + Display,
{
}
const _: Verdict = Verdict::Confirmed;
const _: Verdict = Verdict::Observed;
const _: Verdict = Verdict::Unconfirmed;
const _: Verdict = Verdict::Unguarded;
const _: fn(Verdict) -> bool = Verdict::is_gone;

const _: fn(&str) -> Result<Duration, ParseDurationError> = parse_duration;

fn description_traits()
where
    Description:
        Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Display,
{
}
const _: fn(Description) -> u32 = |it| it.pid;
const _: fn(Description) -> u32 = |it| it.ppid;
const _: fn(Description) -> String = |it| it.name;
const _: fn(Description) -> Vec<String> = |it| it.argv;
const _: fn(Description) -> Option<PathBuf> = |it| it.cwd;
const _: fn(Description) -> Duration = |it| it.age;
const _: fn(Description) -> Vec<u16> = |it| it.ports;
const _: fn(Description) -> Option<String> = |it| it.test;

fn process_traits()
where
    Process: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash,
{
}
const _: fn(u32) -> std::io::Result<Process> = Process::of;
const _: fn() -> std::io::Result<Process> = Process::current;
const _: fn() -> std::io::Result<Process> = Process::parent;
const _: fn(&Process) -> u32 = Process::pid;
const _: fn(&Process) -> bool = Process::is_running;
const _: fn(&Process, Duration) -> bool = Process::wait_gone;
const _: fn(&Process) -> std::io::Result<Description> = Process::describe;

const _: fn(Process) -> std::io::Result<Vec<Process>> = descendants;

const _: fn(Process, &str) -> std::io::Result<Vec<Process>> = holding;

const _: fn(Process) -> std::io::Result<Vec<Process>> = unreaped;

fn loss_traits()
where
    Loss: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash
        + Display,
{
}
const _: Loss = Loss::Pidfd;
const _: Loss = Loss::ChildrenFile;
const _: Loss = Loss::Subreaper;
const _: Loss = Loss::Proc;
const _: Loss = Loss::ProcessList;
const _: Loss = Loss::Coalition;
const _: Loss = Loss::AuditToken;
const _: Loss = Loss::Responsibility;

fn signal_traits()
where
    Signal: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash,
{
}
const _: Signal = Signal::Hangup;
const _: Signal = Signal::Interrupt;
const _: Signal = Signal::Quit;
const _: Signal = Signal::Terminate;
const _: Signal = Signal::Kill;
const _: Signal = Signal::User1;
const _: Signal = Signal::User2;
const _: Signal = Signal::Stop;
const _: Signal = Signal::Continue;
const _: fn(i32) -> Signal = Signal::Other;

fn stream_traits()
where
    Stream: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash,
{
}
const _: Stream = Stream::Stdout;
const _: Stream = Stream::Stderr;

fn command_traits()
where
    Command: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug,
{
}
fn call_command_new(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}
fn call_command_arg(this: &mut Command, arg: impl AsRef<OsStr>) -> &mut Command {
    Command::arg(this, arg)
}
fn call_command_args(
    this: &mut Command,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> &mut Command {
    Command::args(this, args)
}
fn call_command_env(
    this: &mut Command,
    name: impl AsRef<OsStr>,
    value: impl AsRef<OsStr>,
) -> &mut Command {
    Command::env(this, name, value)
}
fn call_command_envs(
    this: &mut Command,
    variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
) -> &mut Command {
    Command::envs(this, variables)
}
fn call_command_env_remove(this: &mut Command, name: impl AsRef<OsStr>) -> &mut Command {
    Command::env_remove(this, name)
}
const _: fn(&mut Command) -> &mut Command = Command::env_clear;
fn call_command_current_dir(this: &mut Command, folder: impl AsRef<Path>) -> &mut Command {
    Command::current_dir(this, folder)
}
fn call_command_stdin(this: &mut Command, stdio: impl Into<Stdio>) -> &mut Command {
    Command::stdin(this, stdio)
}
fn call_command_stdout(this: &mut Command, stdio: impl Into<Stdio>) -> &mut Command {
    Command::stdout(this, stdio)
}
fn call_command_stderr(this: &mut Command, stdio: impl Into<Stdio>) -> &mut Command {
    Command::stderr(this, stdio)
}
const _: fn(&mut Command, Duration) -> &mut Command = Command::settle;
const _: fn(&mut Command, Duration) -> &mut Command = Command::grace;
const _: fn(&mut Command, Duration) -> &mut Command = Command::confirm_within;
const _: fn(&mut Command, Duration) -> &mut Command = Command::timeout;
fn call_command_only(this: &mut Command, text: impl Into<String>) -> &mut Command {
    Command::only(this, text)
}
fn call_command_allow(this: &mut Command, text: impl Into<String>) -> &mut Command {
    Command::allow(this, text)
}
fn call_command_spare(this: &mut Command, text: impl Into<String>) -> &mut Command {
    Command::spare(this, text)
}
const _: fn(&mut Command) -> std::io::Result<Tree> = Command::spawn;
const _: fn(&mut Command) -> std::io::Result<Output> = Command::output;

fn handle_traits()
where
    Handle: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug,
{
}
const _: fn(&Handle, Stop) -> std::io::Result<Outcome> = Handle::stop;
const _: fn(&Handle) -> std::io::Result<Outcome> = Handle::kill;
const _: fn(&Handle) -> std::io::Result<Outcome> = Handle::wait;
const _: fn(&Handle) -> std::io::Result<Vec<Process>> = Handle::members;
const _: fn(&Handle, Signal) -> std::io::Result<()> = Handle::signal;

fn output_traits()
where
    Output: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq,
{
}
const _: fn(Output) -> Outcome = |it| it.outcome;
const _: fn(Output) -> Vec<u8> = |it| it.stdout;
const _: fn(Output) -> Vec<u8> = |it| it.stderr;

fn stdio_traits()
where
    Stdio: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Debug
        + From<File>
        + From<PipeReader>
        + From<PipeWriter>
        + From<ChildStdin>
        + From<ChildStdout>
        + From<ChildStderr>,
{
}
const _: fn() -> Stdio = Stdio::piped;
const _: fn() -> Stdio = Stdio::null;
const _: fn() -> Stdio = Stdio::inherit;
#[cfg(unix)]
fn stdio_traits_on_unix()
where
    Stdio: From<std::os::fd::OwnedFd>,
{
}
#[cfg(windows)]
fn stdio_traits_on_windows()
where
    Stdio: From<std::os::windows::io::OwnedHandle>,
{
}

fn stop_traits()
where
    Stop: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default,
{
}
const _: fn() -> Stop = Stop::immediate;
fn call_stop_farewell(this: Stop, message: impl Into<Vec<u8>>, deadline: Duration) -> Stop {
    Stop::farewell(this, message, deadline)
}
const _: fn(Stop, Option<Duration>) -> Stop = Stop::end_of_input;
const _: fn(Stop, Option<Signal>) -> Stop = Stop::polite;
const _: fn(Stop, Duration) -> Stop = Stop::grace;
const _: fn(Stop, bool) -> Stop = Stop::kill;
const _: fn(Stop, Duration) -> Stop = Stop::confirm_within;

fn tree_traits()
where
    Tree: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug,
{
}
const _: fn(Tree) -> Option<ChildStdin> = |it| it.stdin;
const _: fn(Tree) -> Option<ChildStdout> = |it| it.stdout;
const _: fn(Tree) -> Option<ChildStderr> = |it| it.stderr;
const _: fn(&Tree) -> u32 = Tree::id;
const _: fn(&Tree) -> Process = Tree::root;
const _: fn(&Tree) -> Handle = Tree::handle;
const _: fn(&Tree) -> std::io::Result<Vec<Process>> = Tree::members;
const _: fn(&Tree, Signal) -> std::io::Result<()> = Tree::signal;
const _: fn(&mut Tree) -> std::io::Result<Outcome> = Tree::wait;
const _: fn(&mut Tree) -> std::io::Result<Option<Outcome>> = Tree::try_wait;
const _: fn(&mut Tree, Duration) -> std::io::Result<Option<Outcome>> = Tree::wait_timeout;
const _: fn(Tree) -> std::io::Result<Output> = Tree::output;
const _: fn(&mut Tree, Stop) -> std::io::Result<Outcome> = Tree::stop;
const _: fn(&mut Tree) -> std::io::Result<Outcome> = Tree::kill;
const _: fn(Tree) -> std::io::Result<Process> = Tree::detach;

fn unowned_traits()
where
    Unowned: Send + Sync + Unpin + Debug,
{
}
const _: fn(Process) -> std::io::Result<Unowned> = Unowned::capture;
const _: fn(&Unowned) -> &[Process] = Unowned::members;
const _: fn(&Unowned) -> Option<&std::io::Error> = Unowned::capture_error;
const _: fn(&Unowned, Stop) -> std::io::Result<Outcome> = Unowned::stop;
