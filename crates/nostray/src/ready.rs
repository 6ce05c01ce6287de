use std::time::Duration;

use nostray_engine::runtime::ReadyCheck;

/// What [`Tree::ready`](crate::Tree::ready) waits for.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ready(pub(super) ReadyCheck);

impl Ready {
    /// A member listens on this TCP port, over IPv4 or IPv6, and nobody else does.
    pub fn port(port: u16) -> Self {
        Self(ReadyCheck::new(port))
    }

    /// An HTTP request to `localhost` for this path must also get a status from 200 to 399.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.0.path = Some(path.into());
        self
    }

    /// The longest wait. The default is a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = timeout;
        self
    }

    /// Accepts any listener, for a port that a forwarder such as Docker's holds. A stale server
    /// then passes too.
    pub fn forwarded(mut self, is_forwarded: bool) -> Self {
        self.0.is_forwarded = is_forwarded;
        self
    }
}
