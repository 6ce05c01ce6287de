//! Plays the user at the terminal, with one thread that reads and one that types.

use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use nostray::terminal::{Attachment, Terminal};

pub const MOST_BYTES: usize = 64 << 20;

/// Full-screen programs ask where the cursor is and what the terminal is, and wait for the answer.
const QUERIES: [(&[u8], &str); 3] = [
    (b"\x1b[6n", "\x1b[1;1R"),
    (b"\x1b[c", "\x1b[?1;2c"),
    (b"\x1b[0c", "\x1b[?1;2c"),
];

pub struct Screen {
    transcript: Arc<Mutex<Vec<u8>>>,
    keyboard: Sender<String>,
    reader: JoinHandle<()>,
}

impl Screen {
    pub fn watch(terminal: &Terminal) -> io::Result<Self> {
        let (keyboard, keys) = mpsc::channel::<String>();
        let (mut input, output) = (terminal.attach()?, terminal.attach()?);
        // A program that does not read blocks this thread, until the terminal closes.
        thread::Builder::new().spawn(move || {
            keys.iter()
                .try_for_each(|text| input.write_all(text.as_bytes()))
        })?;
        let transcript = Arc::default();
        let (record, answers) = (Arc::clone(&transcript), keyboard.clone());
        Ok(Self {
            reader: thread::Builder::new().spawn(move || read(output, &record, &answers))?,
            transcript,
            keyboard,
        })
    }

    /// Types these keys. They are dropped if the terminal has closed.
    pub fn press(&self, keys: impl Into<String>) {
        let _ = self.keyboard.send(keys.into());
    }

    /// How much has been shown so far.
    pub fn position(&self) -> usize {
        lock(&self.transcript).len()
    }

    /// Looks for `text` at or after `from`, and advances `from` so that the next call skips what
    /// was searched.
    pub fn shows(&self, text: &str, from: &mut usize) -> bool {
        let transcript = lock(&self.transcript);
        let found = transcript[*from..]
            .windows(text.len())
            .any(|shown| shown == text.as_bytes());
        *from = transcript.len().saturating_sub(text.len()).max(*from);
        found
    }

    pub fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }

    /// The terminal must have been closed.
    pub fn into_transcript(self) -> Vec<u8> {
        let _ = self.reader.join();
        std::mem::take(&mut lock(&self.transcript))
    }
}

fn lock(transcript: &Mutex<Vec<u8>>) -> MutexGuard<'_, Vec<u8>> {
    transcript.lock().unwrap_or_else(PoisonError::into_inner)
}

fn read(mut output: Attachment, transcript: &Mutex<Vec<u8>>, keyboard: &Sender<String>) {
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = output.read(&mut chunk) {
        let mut transcript = lock(transcript);
        for &byte in &chunk[..length.min(MOST_BYTES - transcript.len())] {
            transcript.push(byte);
            if let Some((_, answer)) = QUERIES
                .iter()
                .find(|(query, _)| transcript.ends_with(query))
            {
                let _ = keyboard.send((*answer).into());
            }
        }
    }
}
