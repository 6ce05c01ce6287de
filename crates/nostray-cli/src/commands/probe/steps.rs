//! The steps of a probe: wait for the program, type, list its tree, close it, and list the tree
//! again.

use std::time::{Duration, Instant};

use nostray::terminal::Terminal;
use nostray::{Process, Signal};
use nostray_engine::inspect::snapshot;
use nostray_engine::os::HeldSignals;
use nostray_engine::text::human_duration;

use super::screen::Screen;
use super::{CloseMethod, Probe};
use crate::os::END_OF_INPUT;
use crate::output::tree_view::TreeView;
use crate::status::{self, Failure};

const PAUSE: Duration = Duration::from_secs(1);
const TEXT_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Steps<'a> {
    pub options: &'a Probe,
    pub terminal: &'a Terminal,
    pub screen: &'a Screen,
    pub signals: &'a HeldSignals,
}

pub struct Observation {
    pub before: TreeView,
    pub after: TreeView,
    /// The shell that the command was typed into, if the close method is not meant to end that
    /// shell.
    pub spared_shell: Option<Process>,
    pub observed: Duration,
    /// Whether anything of the program was left to close.
    pub was_running: bool,
}

impl Steps<'_> {
    pub fn run(&self, typed_command: Option<&str>) -> Result<Observation, Failure> {
        let (options, root) = (self.options, self.terminal.root());
        let (mut from, mut shell_argv) = (0, None);
        if let Some(line) = typed_command {
            // Terminals keep what is typed early, so a shell without a prompt is no failure.
            self.wait_until(TEXT_TIMEOUT, || {
                Ok(self.screen.position() > 0 || self.screen.has_ended())
            })?;
            shell_argv = root.describe().ok().map(|shell| shell.argv);
            from = self.screen.position();
            self.screen.press(format!("{line}\r"));
        }
        self.wait_for_program(options.ready_on.as_deref(), from)?;
        if !options.lines.is_empty() {
            let from = self.screen.position();
            for line in &options.lines {
                self.screen.press(format!("{line}\r"));
            }
            self.wait_for_program(options.record_on.as_deref(), from)?;
        }

        let before = self.view(&[])?;
        let running = || before.0.iter().filter(|entry| !entry.is_zombie());
        // If the shell has exec'd the program, the root no longer counts as the shell.
        let shell = running()
            .find(|entry| entry.process == root && Some(&entry.argv) == shell_argv.as_ref());
        let shell = shell.map(|entry| entry.process);
        let spared_shell =
            shell.filter(|_| matches!(options.close, CloseMethod::Eof | CloseMethod::Interrupt));
        let recorded = Vec::from_iter(running().map(|entry| entry.process));

        self.close()?;
        let closed_at = Instant::now();
        self.wait_until(options.observe, || {
            let counts = |process: &Process| Some(*process) != spared_shell && process.is_running();
            Ok(!recorded.iter().any(counts) && !self.terminal.members()?.iter().any(counts))
        })?;
        Ok(Observation {
            observed: closed_at.elapsed(),
            after: self.view(&recorded)?,
            was_running: recorded.iter().any(|&process| Some(process) != shell),
            before,
            spared_shell,
        })
    }

    /// Closes the terminal, types a key or signals the root. No other member is signalled.
    fn close(&self) -> Result<(), Failure> {
        match self.options.close {
            CloseMethod::Hangup => self.terminal.hang_up_only(),
            CloseMethod::Eof => self.screen.press(END_OF_INPUT),
            CloseMethod::Interrupt => self.screen.press("\x03"),
            CloseMethod::Terminate => self.terminal.signal(Signal::Terminate)?,
            CloseMethod::Kill => self.terminal.signal(Signal::Kill)?,
        }
        Ok(())
    }

    /// Lists the members, and any process in `recorded` that the keeper no longer tracks.
    fn view(&self, recorded: &[Process]) -> Result<TreeView, Failure> {
        let others = [&self.terminal.members()?, recorded].concat();
        Ok(snapshot(self.terminal.root(), &others)?.into())
    }

    fn wait_for_program(&self, text: Option<&str>, mut from: usize) -> Result<(), Failure> {
        let Some(text) = text else {
            let pause = self.options.ready.unwrap_or(PAUSE);
            return self.wait_until(pause, || Ok(self.is_over()?)).map(drop);
        };
        let timeout = self.options.ready.unwrap_or(TEXT_TIMEOUT);
        let was_shown = self.wait_until(timeout, || {
            // Check for the end before searching, since the text may be the last thing shown.
            let has_ended = self.screen.has_ended();
            match self.screen.shows(text, &mut from) {
                false if has_ended => Err(Failure::new(format!(
                    "the program left the terminal without showing '{text}'"
                ))),
                is_shown => Ok(is_shown),
            }
        })?;
        was_shown.then_some(()).ok_or_else(|| Failure {
            code: status::TIMED_OUT,
            message: format!(
                "the program did not show '{text}' within {}",
                human_duration(timeout)
            ),
        })
    }

    fn is_over(&self) -> std::io::Result<bool> {
        Ok(self.screen.has_ended() && self.terminal.members()?.is_empty())
    }

    /// Returns whether the condition came to hold.
    fn wait_until(
        &self,
        timeout: Duration,
        mut holds: impl FnMut() -> Result<bool, Failure>,
    ) -> Result<bool, Failure> {
        let start = Instant::now();
        while !self.signals.is_interrupted() {
            let left = timeout.saturating_sub(start.elapsed());
            if holds()? {
                return Ok(true);
            } else if left.is_zero() {
                return Ok(false);
            }
            std::thread::sleep(left.min(POLL_INTERVAL));
        }
        Err(Failure::new("interrupted"))
    }
}
