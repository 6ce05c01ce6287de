//! A client's connection to a keeper that it did not start.

use std::io;

use crate::model::Credentials;
use crate::os::native;

pub type PeerStream = std::os::unix::net::UnixStream;

/// Also returns who listens there, according to the kernel.
pub fn dial(address: &str) -> io::Result<(PeerStream, Credentials)> {
    let stream = native::connect(address)?;
    let credentials = native::credentials(&stream);
    Ok((stream, credentials))
}
