//! `nostray logs`

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::time::Duration;

use nostray_engine::os::HeldSignals;
use nostray_engine::runtime::Exit;
use serde_json::json;

use crate::guards::background::parse_id;
use crate::guards::{Log, Name, Record, State, StateFolder};
use crate::output::console;
use crate::output::json::to_json;
use crate::status::Failure;

const AFTER_HELP: &str = "\
The log has standard output and standard error, unmasked. It keeps the last 4 to 8 MiB, and stays
for a week after the end, or until the name is used again.";

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// With `--json`, a longer line is split.
const LONGEST_LINE: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Logs {
    /// Go on printing until the guard has ended
    #[arg(short, long)]
    follow: bool,

    /// Print each line as a JSON object
    #[arg(long)]
    json: bool,

    /// This process is the logger: it copies its input to the log with this id
    #[arg(long, hide = true, value_parser = parse_id)]
    write: Option<String>,

    /// The name that was given to `nostray start`
    #[arg(value_name = "NAME")]
    target: Name,
}

impl Logs {
    pub fn execute(self) -> Result<Exit, Failure> {
        if let Some(id) = &self.write {
            // An enclosing guard asks the logger to exit along with the command, whose last lines
            // would then be lost, and whose next write would kill it.
            std::mem::forget(HeldSignals::hold());
            Log::of(&StateFolder::create()?, id).fill_from(io::stdin())?;
            return Ok(Exit::Code(0));
        }
        let record = self.target.resolve()?;
        if record.logger.is_none() {
            return Err(Failure::new(format!(
                "{} has no log, since `nostray start` did not begin it",
                record.title()
            )));
        }
        let mut reader = Log::of(&StateFolder::find()?, &record.id).reader();
        let until_end = Following {
            has_ended: has_ended(&record) || !self.follow,
            reader: &mut reader,
            record: &record,
        };
        match self.print(BufReader::new(until_end)) {
            // A reader that has seen enough, such as `head`, is no failure.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Exit::Code(0)),
        }
    }

    fn print(&self, mut log: impl BufRead) -> io::Result<()> {
        while !log.fill_buf()?.is_empty() {
            let mut bytes = Vec::new();
            if self.json {
                (&mut log)
                    .take(LONGEST_LINE)
                    .read_until(b'\n', &mut bytes)?;
                let text = String::from_utf8_lossy(&bytes);
                let line = text.trim_end_matches(['\r', '\n']);
                bytes = to_json(&json!({ "schema": 1, "line": line })).into();
            } else {
                bytes.extend(log.fill_buf()?);
                log.consume(bytes.len());
            }
            console::write_patiently(io::stdout(), &bytes)?;
        }
        Ok(())
    }
}

/// If the guard has ended, this also waits until its last output is in the log.
fn has_ended(record: &Record) -> bool {
    let has_ended = record.state() != State::Running;
    if let Some(logger) = (record.logger).filter(|_| has_ended && record.is_of_this_boot()) {
        logger.wait_gone(Log::LAST_WRITES);
    }
    has_ended
}

/// A log whose end comes only when its guard has ended.
struct Following<'a> {
    reader: &'a mut dyn Read,
    record: &'a Record,
    has_ended: bool,
}

impl Read for Following<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.reader.read(buffer)? {
                0 if !self.has_ended => {
                    std::thread::sleep(POLL_INTERVAL);
                    self.has_ended = has_ended(self.record);
                }
                length => return Ok(length),
            }
        }
    }
}
