//! The files that a run reads or prints to, which no output may replace.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::destination::resolve;
use crate::config::env;

/// Each file is stored with the reason to give when an output would replace it.
pub struct InUse {
    paths: Vec<(PathBuf, &'static str)>,
    streams: Vec<(Handle, &'static str)>,
    descriptors: Vec<i32>,
}

impl InUse {
    pub const OTHER_OPTION: &str = "another option names the same file";

    /// Starts with the standard streams, GitHub's step summary, and every file that an argument of
    /// the command names.
    pub fn by(command: &[OsString]) -> Self {
        let standard = [
            (Handle::stdin(), "standard input comes from it"),
            (Handle::stdout(), "standard output goes to it"),
            (Handle::stderr(), "standard error goes to it"),
        ];
        let streams = standard
            .into_iter()
            .filter_map(|(handle, reason)| Some((handle.ok()?, reason)));
        let mut in_use = Self {
            paths: Vec::new(),
            streams: streams.collect(),
            descriptors: Vec::new(),
        };
        if let Some(summary) = env::read("GITHUB_STEP_SUMMARY") {
            in_use.add(summary, "it is GitHub's step summary");
        }
        for word in command {
            let value = word.to_str().and_then(|word| word.split_once('='));
            for name in [&**word]
                .into_iter()
                .chain(value.map(|(_, value)| value.as_ref()))
            {
                in_use.add(name, "the command names the same file");
            }
        }
        in_use
    }

    pub fn add(&mut self, path: impl Into<PathBuf>, reason: &'static str) {
        self.paths.push((path.into(), reason));
    }

    /// Fails if this regular file, which need not exist yet, is in use under any name.
    pub(super) fn check(&self, path: &Path) -> io::Result<()> {
        // Opening anything but a regular file could block, or have an effect.
        let identify = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok())?;
        let (handle, resolved) = (identify(path), resolve(path)?);
        let is_same = |other: &Path| match &handle {
            Some(handle) => identify(other).as_ref() == Some(handle),
            None => resolve(other).is_ok_and(|other| other == resolved),
        };
        let by_stream = self
            .streams
            .iter()
            .filter(|(other, _)| Some(other) == handle.as_ref());
        let by_path = self.paths.iter().filter(|(other, _)| is_same(other));
        match by_stream
            .map(|it| it.1)
            .chain(by_path.map(|it| it.1))
            .next()
        {
            Some(reason) => Err(io::Error::other(reason)),
            None => Ok(()),
        }
    }

    /// Fails if another output has this descriptor, or would replace the file behind the stream.
    pub(super) fn claim_stream(
        &mut self,
        descriptor: Option<i32>,
        stream: &File,
    ) -> io::Result<()> {
        if descriptor.is_some_and(|number| self.descriptors.contains(&number)) {
            return Err(io::Error::other("another option names the same stream"));
        }
        self.descriptors.extend(descriptor);
        if stream.metadata().is_ok_and(|found| found.is_file()) {
            let handle = Handle::from_file(stream.try_clone()?)?;
            let is_same = |path: &Path| {
                path.is_file() && Handle::from_path(path).is_ok_and(|it| it == handle)
            };
            if let Some((_, reason)) = self
                .paths
                .iter()
                .find(|(path, reason)| *reason == Self::OTHER_OPTION && is_same(path))
            {
                return Err(io::Error::other(*reason));
            }
            self.streams.push((handle, Self::OTHER_OPTION));
        }
        Ok(())
    }
}
