//! Reads input files, in any encoding and line ending that editors use, up to a size limit.

mod parts;
mod spelling;
mod table;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use spelling::plain;
pub use table::{Field, Table};

use crate::status::Failure;

/// A kind of input file: its name in messages, and its size limit.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub most_mebibytes: u64,
}

/// A file's text, with no byte order mark and with `\n` for every line ending.
pub struct Document {
    path: PathBuf,
    pub text: String,
    pub has_crlf: bool,
}

impl Kind {
    pub fn unreadable(self, path: &Path, cause: impl Display) -> Failure {
        Failure::new(format!(
            "cannot read the {} '{}': {cause}",
            self.name,
            path.display()
        ))
    }

    pub fn open(self, path: &Path) -> Result<File, Failure> {
        // Opening a FIFO would wait for a writer.
        let opened = fs::metadata(path).and_then(|found| match found.is_file() {
            true => File::open(path),
            false => Err(io::Error::other("it is not a regular file")),
        });
        opened.map_err(|error| self.unreadable(path, error))
    }

    pub fn is_exceeded_by(self, length: u64) -> bool {
        length > self.most_mebibytes << 20
    }

    pub fn read(self, path: &Path, file: File) -> Result<Document, Failure> {
        let mut bytes = Vec::new();
        let mut length = file.metadata().map_or(0, |found| found.len());
        // The file may be growing, so the read has a limit too.
        if !self.is_exceeded_by(length) {
            bytes.reserve_exact(length as usize);
            let read = file
                .take((self.most_mebibytes << 20) + 1)
                .read_to_end(&mut bytes);
            length = read.map_err(|error| self.unreadable(path, error))? as u64;
        }
        if self.is_exceeded_by(length) {
            let cause = format!("it is over the limit of {} MiB", self.most_mebibytes);
            return Err(self.unreadable(path, cause));
        }
        let mut text = decode(bytes).map_err(|cause| self.unreadable(path, cause))?;
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        let has_crlf = text.contains("\r\n");
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Ok(Document {
            path: path.into(),
            has_crlf,
            text,
        })
    }
}

/// UTF-8, or UTF-16 with a byte order mark, which is what Windows PowerShell's `>` writes.
fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return decode_utf8(bytes),
    };
    let (pairs, odd) = bytes.as_chunks();
    let text = String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok();
    text.filter(|text| odd.is_empty() && !text.contains('\0'))
        .ok_or_else(|| "it is neither UTF-8 nor UTF-16; save it as UTF-8".into())
}

fn decode_utf8(bytes: Vec<u8>) -> Result<String, String> {
    let complaint =
        |good: &[u8]| format!("line {} is not UTF-8; save it as UTF-8", line_after(good));
    // UTF-16 without a byte order mark would be accepted as UTF-8 that is full of NULs.
    if let Some(at) = bytes.iter().position(|&byte| byte == 0) {
        return Err(complaint(&bytes[..at]));
    }
    String::from_utf8(bytes)
        .map_err(|error| complaint(&error.as_bytes()[..error.utf8_error().valid_up_to()]))
}

fn line_after(start: &[u8]) -> usize {
    1 + start.iter().filter(|&&byte| byte == b'\n').count()
}

impl Document {
    /// Makes an error that names the file, and the line that contains this offset.
    pub fn mistake(&self, offset: usize, what: impl Display) -> Failure {
        let line = line_after(&self.text.as_bytes()[..offset.min(self.text.len())]);
        Failure::new(format!("{}:{line}: {what}", self.path.display()))
    }
}
