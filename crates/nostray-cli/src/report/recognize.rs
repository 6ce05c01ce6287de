//! Tells whether a file is a JSON report, in little memory however large the file is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;

/// A report with 200 processes of 20,000 arguments each has less than half as many values.
const MOST_VALUES: usize = 10_000_000;
/// No system allows a command line of this many bytes.
const LONGEST_VALUE: usize = 16 << 20;

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the presence of the keys matters")]
struct Outline {
    schema: u32,
    command: IgnoredAny,
    ended_by: IgnoredAny,
    tree: IgnoredAny,
    processes: IgnoredAny,
}

/// The file must be UTF-8.
pub fn check(file: File) -> serde_json::Result<()> {
    let mut reader = BufReader::new(Bounded {
        file,
        values: 0,
        length: 0,
    });
    let mark = "\u{feff}".as_bytes();
    if reader.fill_buf().is_ok_and(|start| start.starts_with(mark)) {
        reader.consume(mark.len());
    }
    serde_json::from_reader(reader).map(|_: Outline| ())
}

/// A reader that fails on JSON that would take far more memory than any real report. To count the
/// values it counts the punctuation before each, even inside strings, which is close enough for
/// such generous limits.
struct Bounded {
    file: File,
    values: usize,
    /// The bytes since the last punctuation.
    length: usize,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        let marks = buffer[..read]
            .iter()
            .filter(|byte| matches!(byte, b',' | b'[' | b'{'))
            .count();
        self.values += marks;
        self.length = if marks == 0 { self.length + read } else { 0 };
        if self.values > MOST_VALUES || self.length > LONGEST_VALUE {
            return Err(io::Error::other(
                "it has over 10 million values, or one of over 16 MiB",
            ));
        }
        Ok(read)
    }
}
