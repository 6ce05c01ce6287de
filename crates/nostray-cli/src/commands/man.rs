//! `nostray man`

use std::path::PathBuf;

use clap::CommandFactory;
use nostray::engine::Conclusion;

use crate::Cli;
use crate::status::Failure;

#[derive(clap::Args)]
pub struct Man {
    /// Where to put nostray.1 and a page for each subcommand; it is created if need be
    #[arg(value_hint = clap::ValueHint::DirPath)]
    directory: PathBuf,
}

impl Man {
    pub fn execute(self) -> Result<Conclusion, Failure> {
        std::fs::create_dir_all(&self.directory)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.directory))
            .map(|()| Conclusion::Code(0))
            .map_err(|error| {
                let directory = self.directory.display();
                Failure::new(format!("cannot write man pages to '{directory}': {error}"))
            })
    }
}
