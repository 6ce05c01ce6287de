//! Terminals, which are refused here.

use std::io;
#[cfg(feature = "tokio")]
use std::task::{Poll, Waker};

use crate::sys::{Identity, RootSpec, StreamSource};

/// None can be opened, so none exists.
pub enum Pty {}

impl Pty {
    pub fn open(_: u16, _: u16, _: &mut RootSpec) -> io::Result<(Self, [StreamSource; 3])> {
        let cause = "nostray has no terminals on Windows";
        Err(io::Error::new(io::ErrorKind::Unsupported, cause))
    }

    pub fn end_output_with(&self, _: Identity) -> io::Result<()> {
        match *self {}
    }

    pub fn read(&self, _: &mut [u8]) -> io::Result<usize> {
        match *self {}
    }

    pub fn write(&self, _: &[u8]) -> io::Result<usize> {
        match *self {}
    }

    pub fn resize(&self, _: u16, _: u16) -> io::Result<()> {
        match *self {}
    }

    pub fn check_open(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn claim(&self) {}

    pub fn hang_up(&self) {}
}

#[cfg(feature = "tokio")]
impl Pty {
    pub fn register(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn poll_read(&self, _: &Waker, _: &mut [u8]) -> Poll<io::Result<usize>> {
        match *self {}
    }

    pub fn poll_write(&self, _: &Waker, _: &[u8]) -> Poll<io::Result<usize>> {
        match *self {}
    }
}
