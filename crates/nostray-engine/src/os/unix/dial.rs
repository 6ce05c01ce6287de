//! A client's connection to a keeper that it did not start.

use std::io::{self, Write};

use rustix::net::RecvFlags;

use crate::model::Credentials;
use crate::os::native;

pub type PeerStream = std::os::unix::net::UnixStream;

/// Connects and sends a request. Also returns who listens there, according to the kernel, which
/// may tell only once the answer has come.
pub fn dial(address: &str, request: &[u8]) -> io::Result<(PeerStream, Credentials)> {
    let mut stream = native::connect(address)?;
    stream.write_all(request)?;
    if !native::names_peer_at_once() {
        rustix::io::retry_on_intr(|| rustix::net::recv(&stream, &mut [0], RecvFlags::PEEK))?;
    }
    let credentials = native::credentials(&stream);
    Ok((stream, credentials))
}
