//! The processes of the trials. None starts more than one other, and each exits by itself when its
//! trial ends or the doctor dies, and after a minute in any case.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::ValueEnum;
use nostray_engine::model::SOCKET_VARIABLE;
use nostray_engine::os::{HeldSignals, dial};
use serde_json::{Value, json};

use super::trial::{
    MEMBERS_LOCK, READY, STARTED, TRIAL_LOCK, Trial, expect, is_unlocked, wait_until,
};
use crate::os::without_terminal;

const LIFETIME: Duration = Duration::from_secs(60);

pub const TEST_NAME: &str = "a test that leaks";
pub const FAREWELL: &str = "goodbye";
pub const ECHO_STATUS: i32 = 7;

#[derive(clap::Args)]
pub struct Fixture {
    #[arg(long, hide = true, requires = "folder")]
    part: Option<Part>,

    #[arg(long = "in", hide = true)]
    folder: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// Ignores polite signals, and stays.
    Stubborn,
    /// The same, and it listens on a port.
    Server,
    /// Stays, and does nothing else.
    Bystander,
    /// Starts a server, and exits.
    Leaker,
    /// Starts a stubborn child in a new session, with no environment, and exits at once.
    Forker,
    /// Runs a forker, which leaves a daemon, and exits.
    Launcher,
    /// Leaves a stubborn orphan in a new session, and stays.
    Service,
    /// Starts a stubborn child in a new session, and exits.
    Detacher,
    /// Owns a service through the library, and stays.
    Host,
    /// Leaks a server in a test, as a test runner with a plugin would.
    Runner,
    /// Copies its input to its output, and fails.
    Echo,
    /// Prints a word, and exits.
    Farewell,
}

impl Part {
    pub fn name(self) -> String {
        (self.to_possible_value()).map_or_else(String::new, |it| it.get_name().into())
    }
}

impl Fixture {
    /// Returns the exit status, or `None` if this process has no part to play.
    pub fn play(&self, program: &Path) -> Option<io::Result<i32>> {
        let (part, folder) = (self.part?, self.folder.clone()?);
        let program = program.into();
        Some(play(part, &Trial { program, folder }))
    }
}

fn play(part: Part, trial: &Trial) -> io::Result<i32> {
    let child = |part| {
        let mut command = Command::new(&trial.program);
        command.args(trial.arguments(part)).stdin(Stdio::null());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let detached = || {
        let mut command = child(Part::Stubborn);
        without_terminal(&mut command);
        command
    };
    let leave = |command: &mut Command| command.spawn().and_then(|_| trial.wait_for(STARTED));
    match part {
        Part::Stubborn => stay_stubbornly(trial, 0)?,
        Part::Server => {
            // A sandbox may allow no port, and the trials then do without one.
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok();
            let address = listener.as_ref().and_then(|it| it.local_addr().ok());
            stay_stubbornly(trial, address.map_or(0, |it| it.port()))?;
        }
        Part::Bystander => stay(trial)?,
        Part::Leaker => leave(&mut child(Part::Server))?,
        Part::Forker => drop(detached().env_clear().spawn()?),
        Part::Launcher => (child(Part::Forker).status()).and_then(|_| trial.wait_for(STARTED))?,
        Part::Detacher => leave(&mut detached())?,
        Part::Service => {
            let _membership = join(trial)?;
            child(Part::Detacher).status()?;
            trial.open(READY)?;
            stay(trial)?;
        }
        Part::Host => {
            let _tree = trial.under_library(Part::Service).spawn()?;
            stay(trial)?;
        }
        Part::Runner => in_a_test(|| leave(&mut child(Part::Server)))?,
        Part::Echo => {
            io::copy(&mut io::stdin(), &mut io::stdout())?;
            return io::stdout().flush().map(|()| ECHO_STATUS);
        }
        Part::Farewell => writeln!(io::stdout(), "{FAREWELL}")?,
    }
    Ok(0)
}

/// The probe finds this process for as long as the file is open.
fn join(trial: &Trial) -> io::Result<File> {
    let lock = trial.open(MEMBERS_LOCK)?;
    lock.lock_shared().map(|()| lock)
}

fn stay(trial: &Trial) -> io::Result<()> {
    let is_over = || is_unlocked(trial.open(TRIAL_LOCK)?, File::try_lock_shared);
    wait_until(LIFETIME, is_over).map(drop)
}

fn stay_stubbornly(trial: &Trial, port: u16) -> io::Result<()> {
    let (_signals, _membership) = (HeldSignals::hold(), join(trial)?);
    let draft = trial.folder.join("draft");
    fs::write(&draft, port.to_string())?;
    fs::rename(draft, trial.folder.join(STARTED))?;
    stay(trial)
}

/// Speaks the scope protocol, as the plugins do.
fn in_a_test(body: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let line = |request: Value| format!("{request}\n").into_bytes();
    let read = |keeper: &mut dyn BufRead| {
        let mut text = String::new();
        keeper.read_line(&mut text)?;
        let answer: Value = serde_json::from_str(&text)?;
        expect(answer["error"].is_null(), text.trim()).map(|()| answer)
    };
    let address = std::env::var(SOCKET_VARIABLE).map_err(io::Error::other)?;
    let begin = json!({"v": 1, "op": "begin", "name": TEST_NAME});
    let mut keeper = BufReader::new(dial(&address, &line(begin))?.0);
    let end = json!({"v": 1, "op": "end", "scope": read(&mut keeper)?["scope"]});
    body()?;
    keeper.get_mut().write_all(&line(end))?;
    read(&mut keeper).map(drop)
}
