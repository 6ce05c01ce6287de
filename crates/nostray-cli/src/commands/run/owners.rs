//! The options that say what the command must not outlive.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use nostray::Process;
use nostray_engine::model::{RootSpec, identity_of};
use nostray_engine::os;

use crate::status::Failure;

const NO_OTHER_END: &str =
    "--owner stdin: standard input is not a pipe, a socket or a terminal, so nobody can close it";

#[derive(Args, Debug, Default)]
pub struct OwnerOptions {
    /// Also stop the command when this process or nostray's parent ends, or when standard input is closed
    #[arg(long, value_name = "PID|parent|stdin")]
    pub owner: Vec<String>,

    /// For libraries: take requests over this socket or fd:N, and stop the command when it closes
    #[arg(long, value_name = "ADDRESS", value_parser = NonEmptyStringValueParser::new())]
    control: Option<String>,

    /// With --control: after the command exits, stop nothing until asked to wait or to stop
    #[arg(long, requires = "control")]
    pub hold: bool,
}

impl OwnerOptions {
    pub fn add_to(self, root: &mut RootSpec) -> Result<(), Failure> {
        for name in &self.owner {
            match name.as_str() {
                "stdin" if os::stdin_has_other_end() => root.is_owned_by_stdin = true,
                "stdin" => return Err(Failure::new(NO_OTHER_END)),
                _ => root.other_owners.push(identity_of(find_owner(name)?)),
            }
        }
        root.control = self.control;
        Ok(())
    }
}

pub fn find_owner(name: &str) -> Result<Process, Failure> {
    let refused = |cause: &dyn std::fmt::Display| Failure::new(format!("--owner {name}: {cause}"));
    let owner = match name.parse() {
        Ok(pid) => Process::of(pid),
        Err(_) if name == "parent" => Process::parent(),
        Err(_) => return Err(refused(&"it is neither a process id, 'parent' nor 'stdin'")),
    };
    let owner = owner.map_err(|error| refused(&error))?;
    if owner.is_running() {
        Ok(owner)
    } else {
        Err(refused(&format!("process {} is not running", owner.pid())))
    }
}
