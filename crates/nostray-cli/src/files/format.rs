//! The formats that nostray writes, and how it recognizes an existing file of each.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::files::atomic_file::WriteMode;
use crate::report;

/// How many bytes at the start of a file are searched for the signature of a format.
const START: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Junit,
    Baseline,
    Probe,
    Transcript,
    ManPage,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "report",
            Self::Junit => "JUnit report",
            Self::Baseline => "baseline",
            Self::Probe => "probe's report",
            Self::Transcript => "transcript",
            Self::ManPage => "man page",
        }
    }

    /// `Some` for the formats that may also go to a stream, or to a new file in a directory.
    pub(super) fn extension(self) -> Option<&'static str> {
        match self {
            Self::Json => Some("json"),
            Self::Junit => Some("xml"),
            _ => None,
        }
    }

    pub(super) fn mode(self) -> WriteMode {
        match self {
            Self::Baseline => WriteMode::Durable,
            Self::Probe | Self::Transcript => WriteMode::Private,
            _ => WriteMode::Plain,
        }
    }

    /// Succeeds if the file is absent, empty, or one that nostray wrote in this format.
    pub(super) fn check_replaceable(self, path: &Path) -> io::Result<()> {
        let is_replaceable = match fs::metadata(path) {
            Ok(found) => found.is_file() && (found.len() == 0 || self.is_format_of(path)?),
            Err(_) => true,
        };
        if is_replaceable {
            return Ok(());
        }
        let name = self.name();
        Err(io::Error::other(format!(
            "that would replace a file that is not a {name} from nostray; name another file, or remove this one"
        )))
    }

    fn is_format_of(self, path: &Path) -> io::Result<bool> {
        let start = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(START).read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        Ok(match self {
            Self::Json => report::recognize::check(File::open(path)?).is_ok(),
            Self::Junit => start()?
                .lines()
                .take(2)
                .any(|line| line.starts_with(r#"<testsuites name="nostray""#)),
            Self::Probe => start()?
                .strip_prefix(r#"{"schema":"#)
                .is_some_and(|rest| rest.contains(r#"],"via_shell":"#)),
            Self::ManPage => start()?
                .lines()
                .take(5)
                .any(|line| line.starts_with(".TH nostray")),
            // A baseline is read whole, and refused if it is anything else, before every change.
            Self::Baseline => true,
            // A transcript may hold any bytes, so only its name identifies it. `path` has its links
            // resolved, so a link to some other file is refused.
            Self::Transcript => path.ends_with("transcript.raw"),
        })
    }
}
