//! A pseudoconsole, with a thread for each of its pipes.
//!
//! The pipes can only block, and closing the console waits until its last output has been read.
//! So callers touch only the buffers here, and the close is made on a thread of its own.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::pseudoconsole::Pseudoconsole;
use super::wait_gone;
use crate::model::{Identity, RootSpec};
use crate::os::terminal::{MOST_FINAL_OUTPUT, closed};
use crate::os::{StreamSource, lock};

/// How much may wait in each direction before its writer is held up.
const BUFFER: usize = 64 << 10;

/// Dropping it hangs up.
pub struct Pty(Arc<Line>);

#[derive(Default)]
struct Line {
    /// Apart from the state, so that a resize which blocks cannot keep the output from being read.
    console: Mutex<Option<Pseudoconsole>>,
    state: Mutex<State>,
    changed: Condvar,
    #[cfg(feature = "tokio")]
    waiters: Arc<crate::os::waiters::Waiters>,
}

#[derive(Default)]
struct State {
    input: VecDeque<u8>,
    output: VecDeque<u8>,
    is_claimed: bool,
    is_closing: bool,
    has_ended: bool,
}

impl Pty {
    /// Returns the streams for the root, whose spec it completes.
    pub fn open(
        columns: u16,
        rows: u16,
        spec: &mut RootSpec,
    ) -> io::Result<(Self, [StreamSource; 3])> {
        let (consoles_input, input) = io::pipe()?;
        let (output, consoles_output) = io::pipe()?;
        let pty = Self(Arc::default());
        // The reader comes first, so that the console can be closed on every path from here.
        pty.0.spawn(move |line| line.drain(output))?;
        pty.0.spawn(move |line| line.feed(input))?;
        let console = Pseudoconsole::new(columns, rows, consoles_input, consoles_output)?;
        (spec.own_terminal, spec.pseudoconsole) = (true, Some(console.raw()));
        *lock(&pty.0.console) = Some(console);
        Ok((pty, [(); 3].map(|()| StreamSource::Null)))
    }

    /// A console outlives its clients, so its output would have no end.
    pub fn end_output_with(&self, root: Identity) -> io::Result<()> {
        self.0.spawn(move |line| {
            if wait_gone(root, Duration::MAX).is_ok() {
                line.close();
            }
        })
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.until_done(|state| state.read(buffer))
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.0.until_done(|state| state.write(bytes))
    }

    pub fn resize(&self, columns: u16, rows: u16) -> io::Result<()> {
        self.check_open()?;
        let console = lock(&self.0.console);
        console
            .as_ref()
            .map_or(Ok(()), |console| console.resize(columns, rows))
    }

    /// An error once the terminal has been claimed.
    pub fn check_open(&self) -> io::Result<()> {
        (!lock(&self.0.state).is_claimed)
            .then_some(())
            .ok_or_else(closed)
    }

    /// From now on nothing can be typed.
    pub fn claim(&self) {
        self.0.change(|state| {
            state.is_claimed = true;
            state.input.clear();
        });
    }

    /// Never blocks. What was written until now stays readable.
    pub fn hang_up(&self) {
        self.claim();
        let was_closing = self
            .0
            .change(|state| std::mem::replace(&mut state.is_closing, true));
        if !was_closing {
            // Failing that, the thread that watches the root closes it.
            let _ = self.0.spawn(Line::close);
        }
    }
}

#[cfg(feature = "tokio")]
mod tasks {
    use std::task::{Poll, Waker};

    use super::*;

    impl Pty {
        pub fn register(&self) -> io::Result<()> {
            Ok(())
        }

        pub fn poll_read(&self, task: &Waker, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
            self.poll(task, |state| state.read(buffer))
        }

        pub fn poll_write(&self, task: &Waker, bytes: &[u8]) -> Poll<io::Result<usize>> {
            self.poll(task, |state| state.write(bytes))
        }

        fn poll<T>(&self, task: &Waker, attempt: impl FnOnce(&mut State) -> Option<T>) -> Poll<T> {
            let mut state = lock(&self.0.state);
            let Some(result) = attempt(&mut state) else {
                self.0.waiters.add(task);
                return Poll::Pending;
            };
            drop(state);
            self.0.announce();
            Poll::Ready(result)
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        self.hang_up();
    }
}

impl Line {
    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> io::Result<()> {
        let line = Arc::clone(self);
        let builder = thread::Builder::new().name("nostray-terminal".into());
        builder.spawn(move || work(&line)).map(drop)
    }

    fn announce(&self) {
        self.changed.notify_all();
        #[cfg(feature = "tokio")]
        std::task::Wake::wake_by_ref(&self.waiters);
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.announce();
        result
    }

    fn until_done<T>(&self, mut attempt: impl FnMut(&mut State) -> Option<T>) -> T {
        let mut state = lock(&self.state);
        loop {
            if let Some(result) = attempt(&mut state) {
                drop(state);
                self.announce();
                return result;
            }
            state = self
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn close(&self) {
        self.change(|state| state.is_closing = true);
        let console = lock(&self.console).take();
        drop(console);
    }

    fn drain(&self, mut output: PipeReader) {
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut chunk) {
            self.until_done(|state| {
                let room = MOST_FINAL_OUTPUT - state.output.len();
                let may_add = state.is_closing || state.output.len() < BUFFER;
                may_add.then(|| state.output.extend(&chunk[..length.min(room)]))
            });
        }
        self.change(|state| state.has_ended = true);
    }

    fn feed(&self, mut input: PipeWriter) {
        let next = |state: &mut State| {
            let has_news = state.is_closing || !state.input.is_empty();
            has_news.then(|| Vec::from_iter(state.input.drain(..)))
        };
        while let keys @ [_, ..] = &self.until_done(next)[..]
            && input.write_all(keys).is_ok()
        {}
    }
}

/// `read` and `write` return `None` where they would block.
impl State {
    fn read(&mut self, buffer: &mut [u8]) -> Option<io::Result<usize>> {
        let is_ready = self.has_ended || !self.output.is_empty() || buffer.is_empty();
        is_ready.then(|| self.output.read(buffer))
    }

    fn write(&mut self, bytes: &[u8]) -> Option<io::Result<usize>> {
        if self.is_claimed || self.is_closing || self.has_ended {
            return Some(Err(closed()));
        }
        let room = BUFFER - self.input.len();
        (room > 0).then(|| self.input.write(&bytes[..bytes.len().min(room)]))
    }
}
