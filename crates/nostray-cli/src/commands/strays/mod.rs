//! `nostray strays`

mod evidence;
mod in_use;
mod listing;
mod search;

use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nostray::{Process, Verdict, parse_duration};
use nostray_engine::runtime::Exit;
use serde_json::json;

use self::evidence::Kind;
use self::search::{Filter, Stray};
use super::run::settings::StopOptions;
use super::stop::answer::Answer;
use crate::guards::{Stopped, stop_subtrees};
use crate::output::console::{self, Stream, WARNING, count};
use crate::output::json::to_json;
use crate::status::{self, Failure};

const AFTER_HELP: &str = "\
A stray was spared or detached by an earlier run, was left by a guard that was killed, or is only
suspected because its parent has gone. Services, desktop applications and the processes of running
guards are not listed. --stop leaves the suspected unless --under or --older-than is given.

Exit status: 0 listed, or stopped; 122 a stop is unconfirmed; 125 refused, or you did not agree.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Strays {
    /// Only those that work in this folder or below it, or whose run did
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    under: Option<PathBuf>,

    /// Only those that have run for at least this long, such as 30m or 1d
    #[arg(long, value_name = "D", value_parser = parse_duration, allow_hyphen_values = true)]
    older_than: Option<Duration>,

    /// Show the list, ask, and stop them with their descendants
    #[arg(long)]
    stop: bool,

    /// Do not ask; --stop needs this where there is no terminal
    #[arg(long, requires = "stop")]
    yes: bool,

    #[command(flatten)]
    timeouts: StopOptions,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Strays {
    pub fn execute(self) -> Result<Exit, Failure> {
        let filter = Filter {
            under: self.under.as_deref().map(real_folder).transpose()?,
            older_than: self.older_than,
        };
        let strays = search::find(&filter)?;
        if !self.json {
            console::print(&listing::as_text(&strays, Stream::Stdout))?;
        }
        let (mut answer, mut is_done) = (json!({ "schema": 1 }), true);
        if self.stop {
            let chosen = self.choose(&strays, &filter)?;
            let stopped = self.stop_all(&chosen)?;
            is_done = stopped.verdict().is_gone();
            let outcome = Answer::of(stopped, self.json);
            if !self.json && !strays.is_empty() {
                outcome.print(false)?;
            }
            answer = json!(outcome);
        }
        if self.json {
            answer["strays"] = listing::as_json(strays);
            console::print(&to_json(&answer))?;
        }
        Ok(Exit::Code(if is_done { 0 } else { status::UNCONFIRMED }))
    }

    /// Those of `strays` that may be stopped, once the user has agreed.
    fn choose(&self, strays: &[Stray], filter: &Filter) -> Result<Vec<Process>, Failure> {
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        if !self.yes && !can_ask {
            return Err(Failure::new(
                "nothing was stopped: there is no terminal to ask on, so --stop needs --yes",
            ));
        }
        let is_allowed = |stray: &&Stray| filter.is_given() || stray.kind != Kind::Suspected;
        let mut chosen = Vec::from_iter(strays.iter().filter(is_allowed).map(|stray| stray.top));
        let asks = !self.yes && !chosen.is_empty();
        if asks && (self.json || !io::stdout().is_terminal()) {
            console::show_raw(&listing::as_text(strays, Stream::Stderr));
        }
        if chosen.len() < strays.len() {
            let left = strays.len() - chosen.len();
            let warning =
                format!("leaving {left} only suspected; --under or --older-than includes those");
            console::say(WARNING, &warning);
        }
        if asks {
            ask(&count(chosen.len(), "stray", "strays"))?;
            // The user may have taken long, and meanwhile have begun to use one of them.
            let now = search::find(filter)?;
            chosen.retain(|top| now.iter().any(|stray| stray.top == *top));
        }
        Ok(chosen)
    }

    fn stop_all(&self, tops: &[Process]) -> io::Result<Stopped> {
        let nothing = || Stopped::Earlier(Verdict::Observed, "there is nothing to stop".into());
        if tops.is_empty() {
            return Ok(nothing());
        }
        match stop_subtrees(tops, self.timeouts.waits()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(nothing()),
            stopped => stopped,
        }
    }
}

fn ask(what: &str) -> Result<(), Failure> {
    console::show_raw(&format!("Stop {what}? [y/N] "));
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new("nothing was stopped")),
    }
}

/// The system gives a working folder without symbolic links.
fn real_folder(folder: &Path) -> Result<PathBuf, Failure> {
    let real = folder.canonicalize().and_then(|real| match real.is_dir() {
        true => Ok(crate::os::folder_name(&real).into()),
        false => Err(ErrorKind::NotADirectory.into()),
    });
    real.map_err(|error| {
        Failure::new(format!(
            "cannot use --under '{}': {error}",
            folder.display()
        ))
    })
}
