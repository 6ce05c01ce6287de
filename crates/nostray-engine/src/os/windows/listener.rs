//! The named pipe on which plugins and `nostray stop` reach a keeper.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::sync::Arc;

use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX};
use windows_sys::Win32::System::Pipes::{GetNamedPipeClientProcessId, PIPE_UNLIMITED_INSTANCES};

use super::completion::Port;
use super::overlapped::{Pipe, create_pipe, new_pipe_name};
use crate::model::Credentials;

/// How many peers can connect between two wake-ups. A further one is told that the pipe is busy.
const BACKLOG: usize = 16;

pub struct Listener {
    address: String,
    port: Arc<Port>,
    instances: Vec<Pipe>,
}

impl Listener {
    pub fn bind(port: &Arc<Port>) -> io::Result<Self> {
        let mut listener = Self {
            address: new_pipe_name(),
            port: Arc::clone(port),
            instances: Vec::new(),
        };
        listener.add_instance(FILE_FLAG_FIRST_PIPE_INSTANCE)?;
        listener.fill_backlog();
        Ok(listener)
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    fn add_instance(&mut self, flags: u32) -> io::Result<()> {
        let mode = PIPE_ACCESS_DUPLEX | flags;
        let mut pipe = Pipe::new(create_pipe(&self.address, mode, PIPE_UNLIMITED_INSTANCES)?)?;
        pipe.begin_connect();
        pipe.ring_when_done(&self.port);
        self.instances.push(pipe);
        Ok(())
    }

    /// What fails here is tried again at the next wake-up.
    fn fill_backlog(&mut self) {
        while self.instances.len() < BACKLOG && self.add_instance(0).is_ok() {}
    }

    /// The peers that have connected since the last call.
    pub fn accept(&mut self) -> Vec<(Pipe, Credentials)> {
        let mut finished = Vec::new();
        for mut pipe in std::mem::take(&mut self.instances) {
            match pipe.finish().map(|result| result.is_ok()) {
                Some(is_connected) => finished.push((pipe, is_connected)),
                None => self.instances.push(pipe),
            }
        }
        // New instances are made before any is closed, since anybody can take a name that has none.
        self.fill_backlog();
        let connected = finished
            .into_iter()
            .filter(|(_, is_connected)| *is_connected);
        connected
            .map(|(pipe, _)| {
                let credentials = credentials(&pipe);
                (pipe, credentials)
            })
            .collect()
    }
}

/// The pipe's default access list lets only its creator and administrators send a request.
fn credentials(pipe: &Pipe) -> Credentials {
    let mut pid = 0;
    // SAFETY: the handle is open, and the pointer is to a local.
    let is_known =
        unsafe { GetNamedPipeClientProcessId(pipe.as_handle().as_raw_handle(), &mut pid) } != 0;
    Credentials {
        pid: is_known.then_some(pid),
        is_same_user: true,
    }
}
