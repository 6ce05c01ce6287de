//! `nostray completions`

use clap::CommandFactory;
use clap_complete::Shell;
use nostray_engine::runtime::Exit;

use crate::Cli;
use crate::output::console;
use crate::status::Failure;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will load the script
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Exit, Failure> {
        // The generator panics if a write fails, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "nostray", &mut script);
        console::print(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Code(0))
    }
}
