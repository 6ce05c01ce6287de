//! `nostray completions`

use std::io::{self, ErrorKind, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use nostray::engine::Conclusion;

use crate::Cli;
use crate::status::Failure;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will load the script
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Conclusion, Failure> {
        // The generator panics if a write fails, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "nostray", &mut script);
        let mut out = io::stdout().lock();
        match out.write_all(&script).and_then(|()| out.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::new(format!("cannot write the script: {error}")))
            }
            _ => Ok(Conclusion::Code(0)),
        }
    }
}
