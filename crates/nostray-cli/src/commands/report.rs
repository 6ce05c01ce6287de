//! `nostray report`

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use nostray_engine::runtime::Exit;
use serde::Deserialize;

use crate::config::ConfigOptions;
use crate::files::input::Kind;
use crate::files::{Destination, Format, InUse, destination};
use crate::output::console;
use crate::report::formats::merged;
use crate::report::reporter::ReporterOptions;
use crate::report::{self, SCHEMA};
use crate::status::Failure;

const KIND: Kind = Kind {
    name: "report",
    most_mebibytes: 256,
};

/// A file of more bytes than this is checked before it is read into memory.
const LARGE: u64 = 8 << 20;

const AFTER_HELP: &str = "\
Exit status, the first that applies: 125 bad input or a killed keeper, 124 a run timed out,
1 a command failed or was cut short, 122 unconfirmed, 123 leaked.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, args_override_self = true)]
pub struct Report {
    /// Files that `nostray run --json` wrote, or directories to search for *.json
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    reporter: ReporterOptions,

    #[command(flatten)]
    config: ConfigOptions,
}

impl Report {
    pub fn execute(self) -> Result<Exit, Failure> {
        let junit = [(self.reporter.result.junit.clone(), Format::Junit)];
        let (reporter, files, mut reports) =
            destination::prepare_reports(&junit, InUse::by(&[]), |mut in_use| {
                let config = self.config.load()?;
                let files = files_in(&self.paths)?;
                for file in &files {
                    in_use.add(file, "it is one of the reports");
                }
                let reporter = self.reporter.resolve(&config, &mut in_use)?;
                let reports: Vec<_> = Result::from_iter(files.iter().map(|file| read(file)))?;
                Ok((reporter, files, reports))
            })?;
        let seen = reporter.apply_baseline(&mut reports);
        let after = reporter.publish(&reports, &seen);
        let (mut lines, worst) = merged::of(&files, &reports, reporter.policy);
        lines.append(after.lines);
        if reporter.junit.as_ref().is_some_and(Destination::is_stdout) {
            lines.show();
            console::show_raw(&after.annotations);
        } else {
            lines.print()?;
            console::print(&after.annotations)?;
        }
        Ok(Exit::Code(worst.max(after.result).code()))
    }
}

/// Lists the report files, each once however often it is named.
fn files_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        let before = files.len();
        match path.is_dir() {
            true => search(path, &mut files)?,
            false => files.push(path.clone()),
        }
        // An empty directory is an error, so that shards that never ran do not look as if they
        // leaked nothing.
        if files.len() == before {
            let message = format!("'{}' has no report (*.json) in it", path.display());
            return Err(Failure::new(message));
        }
    }
    let mut met = HashSet::new();
    files.retain(|file| met.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
    Ok(files)
}

fn search(folder: &Path, files: &mut Vec<PathBuf>) -> Result<(), Failure> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect);
    let mut entries: Vec<fs::DirEntry> = listed.map_err(|error| KIND.unreadable(folder, error))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        // A link to a folder is not followed, since it may lead in a circle.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            search(&path, files)?;
        } else if path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("json"))
        {
            files.push(path);
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<report::Report, Failure> {
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    let foreign = |error| {
        KIND.unreadable(
            path,
            format!("it is not what `nostray run --json` writes: {error}"),
        )
    };
    let file = KIND.open(path)?;
    match file.metadata()?.len() {
        0 => return Err(KIND.unreadable(path, "it is empty, so its run ended without writing it")),
        length if length > LARGE && !KIND.is_exceeded_by(length) => {
            report::recognize::check(KIND.open(path)?).map_err(foreign)?
        }
        _ => {}
    }
    let text = KIND.read(path, file)?.text;
    let Version { schema } = serde_json::from_str(&text).map_err(foreign)?;
    if schema != SCHEMA {
        let cause = format!("it has schema {schema}, and this nostray reads {SCHEMA}");
        return Err(KIND.unreadable(path, cause));
    }
    let mut report: report::Report = serde_json::from_str(&text).map_err(foreign)?;
    report.mask();
    Ok(report)
}
