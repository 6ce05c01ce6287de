//! `nostray man`

use std::path::PathBuf;

use clap::CommandFactory;
use nostray_engine::runtime::Exit;

use crate::Cli;
use crate::files::{Destination, Format, InUse};
use crate::status::Failure;

#[derive(clap::Args)]
pub struct Man {
    /// Where to put nostray.1 and a page for each subcommand; it is created if need be
    #[arg(value_hint = clap::ValueHint::DirPath)]
    directory: PathBuf,
}

impl Man {
    pub fn execute(self) -> Result<Exit, Failure> {
        std::fs::create_dir_all(&self.directory).map_err(|error| {
            let directory = self.directory.display();
            Failure::new(format!("cannot write man pages to '{directory}': {error}"))
        })?;
        let mut cli = Cli::command().disable_help_subcommand(true);
        cli.build();
        let (mut pages, mut in_use) = (Vec::new(), InUse::by(&[]));
        let subcommands = cli.get_subcommands().filter(|it| !it.is_hide_set());
        for command in subcommands.chain([&cli]) {
            let (page, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
            page.render(&mut text)?;
            let path = self.directory.join(page.get_filename());
            pages.push((
                Destination::prepare(path, Format::ManPage, &mut in_use)?,
                text,
            ));
        }
        for (destination, text) in pages {
            destination.write(&text)?;
        }
        Ok(Exit::Code(0))
    }
}
