//! `nostray probe`

mod report;
mod screen;
mod shell;
mod steps;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use nostray::parse_duration;
use nostray::terminal::{Close, Size};
use nostray_engine::os::HeldSignals;
use nostray_engine::os::directories::{create_home, home_variables};
use nostray_engine::runtime::Exit;
use serde::Serialize;

use crate::files::temp_dir::TempDir;
use crate::output::console::{self, WARNING};
use crate::status::Failure;
pub use report::REPORT;
use report::{OutputFolder, ProbeReport};
use screen::Screen;
use steps::Steps;

const AFTER_HELP: &str = "\
Whatever survives is stopped afterwards, and the home is removed.

Exit status: 0 nothing survived; 123 something did; 122 and it could not be stopped.
124 the text never came, 125 bad usage or our own failure, 126 not runnable, 127 not found.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Probe {
    /// How long the program needs to start, and again to act on what is typed [default: 1s];
    /// where a TEXT is awaited, the longest wait for it [default: 30s]
    #[arg(long, value_name = "D", value_parser = parse_duration, allow_hyphen_values = true)]
    ready: Option<Duration>,

    /// The program has started once it shows TEXT
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
    ready_on: Option<String>,

    /// Then type LINE and Enter; it repeats
    #[arg(long = "type", value_name = "LINE", allow_hyphen_values = true)]
    lines: Vec<String>,

    /// The program has acted on what was typed once it shows TEXT
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true, requires = "lines")]
    record_on: Option<String>,

    /// How to close the program
    #[arg(long, value_name = "HOW", default_value = "hangup")]
    close: CloseMethod,

    /// How long its processes may take to exit after the close
    #[arg(long, value_name = "D", default_value = "3s", value_parser = parse_duration, allow_hyphen_values = true)]
    observe: Duration,

    /// Start this shell, and type the command into it
    #[arg(long, value_name = "PATH")]
    via_shell: Option<PathBuf>,

    /// Save probe.json and transcript.raw in this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
enum CloseMethod {
    /// Close the terminal, as closing a tab does
    Hangup,
    /// Type Ctrl-D
    Eof,
    /// Type Ctrl-C
    Interrupt,
    /// Send SIGTERM to the program, or to the shell of --via-shell
    Terminate,
    /// Send SIGKILL to the program, or to the shell of --via-shell
    Kill,
}

impl Probe {
    pub fn execute(self) -> Result<Exit, Failure> {
        let folder = self
            .out
            .as_deref()
            .map(|path| OutputFolder::prepare(path, &self.command));
        let folder = folder.transpose()?;
        let typed = self.via_shell.as_ref();
        let typed = typed.map(|_| shell::line(&self.command, self.ready_on.as_deref()));
        let typed = typed.transpose()?;
        // Hold signals back, so that an interrupt ends the steps early but this process still
        // cleans up.
        let signals = HeldSignals::hold();
        let (program, args) = match &self.via_shell {
            Some(shell) => (shell.as_os_str(), &[][..]),
            None => (self.command[0].as_os_str(), &self.command[1..]),
        };
        let mut command = nostray::Command::new(program);
        let home = use_new_home(command.args(args))
            .map_err(|error| Failure::new(format!("cannot make a home directory: {error}")))?;
        let terminal =
            command
                .spawn_terminal(Size::default())
                .map_err(|error| match error.kind() {
                    std::io::ErrorKind::Unsupported => Failure::new(error.to_string()),
                    _ => Failure::to_run(program, &error),
                })?;
        let screen = Screen::watch(&terminal)?;
        let steps = Steps {
            options: &self,
            terminal: &terminal,
            screen: &screen,
            signals: &signals,
        };
        let observation = steps.run(typed.as_deref());
        // The observation is over. This only stops the survivors, which still count as having
        // survived.
        let outcome = terminal.close(Close::graceful().hang_up_wait(Duration::ZERO))?;
        let transcript = screen.into_transcript();
        drop(home);

        if transcript.len() >= screen::MOST_BYTES {
            console::say(WARNING, "the transcript is cut off at 64 MiB");
        }
        let saved = folder
            .as_ref()
            .map_or(Ok(()), |folder| folder.save_transcript(&transcript));
        let report = ProbeReport::new(&self, observation?, &outcome);
        let saved = saved.and_then(|()| folder.map_or(Ok(()), |folder| folder.save(&report)));
        drop(signals);
        console::print(&report.to_text())?;
        saved.map(|()| Exit::Code(report.exit_code()))
    }
}

/// Gives the command a disposable home directory, which is removed when the result is dropped.
fn use_new_home(command: &mut nostray::Command) -> std::io::Result<TempDir> {
    let home = TempDir::create("nostray-home-")?;
    create_home(home.path())?;
    // Without this file zsh greets a new user with a menu, which would consume the typed input.
    std::fs::write(home.path().join(".zshrc"), "")?;
    command.envs(home_variables(home.path()));
    command.env("TERM", "xterm-256color");
    // These would lead a shell back to the real home, or contradict the terminal's size.
    for name in ["ZDOTDIR", "HISTFILE", "ENV", "BASH_ENV", "COLUMNS", "LINES"] {
        command.env_remove(name);
    }
    Ok(home)
}
