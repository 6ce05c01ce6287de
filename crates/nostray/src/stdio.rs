use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::sync::Arc;

use nostray_engine::os;
use nostray_engine::os::{Channel, StreamSource};

/// What one of the root's standard streams is connected to, as in [`std::process::Stdio`].
#[derive(Clone, Debug)]
pub struct Stdio(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Inherit,
    Null,
    Piped,
    Channel(Arc<Channel>),
}

impl Stdio {
    /// A new pipe, whose other end is in the [`Tree`](crate::Tree).
    pub fn piped() -> Self {
        Self(Kind::Piped)
    }

    /// The null device.
    pub fn null() -> Self {
        Self(Kind::Null)
    }

    /// This process's own stream.
    pub fn inherit() -> Self {
        Self(Kind::Inherit)
    }

    pub(super) fn channel(channel: Channel) -> Self {
        Self(Kind::Channel(Arc::new(channel)))
    }

    /// Returns the owner's end, which only a pipe has, and the root's end.
    pub(super) fn open(&self, root_reads: bool) -> io::Result<(Option<Channel>, StreamSource)> {
        Ok(match &self.0 {
            Kind::Inherit => (None, StreamSource::Inherit),
            Kind::Null => (None, StreamSource::Null),
            Kind::Channel(channel) => (None, StreamSource::Channel(channel.try_clone()?)),
            Kind::Piped => {
                let (owners, roots) = os::stream_pipe(root_reads)?;
                (Some(owners), StreamSource::Channel(roots))
            }
        })
    }
}

macro_rules! stdio_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Stdio {
            fn from(source: $source) -> Self {
                Self::channel(source.into())
            }
        }
    )*};
}

stdio_from!(
    File,
    PipeReader,
    PipeWriter,
    ChildStdin,
    ChildStdout,
    ChildStderr
);

/// An `OwnedFd` on Unix, and an `OwnedHandle` on Windows.
impl From<Channel> for Stdio {
    fn from(channel: Channel) -> Self {
        Self::channel(channel)
    }
}
