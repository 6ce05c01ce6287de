//! The steps on stdin, stdout and stderr.

use std::io::{self, Read, Write};

use crate::Result;
use crate::fixture::Fixture;
use crate::syntax::Step;

pub fn perform(fixture: &mut Fixture, Step { verb, value, block }: &Step) -> Result<bool> {
    let mut stdout = io::stdout();
    match verb.as_str() {
        "say" => writeln!(stdout, "{value}")?,
        "complain" => writeln!(io::stderr(), "{value}")?,
        "print-args" => block
            .iter()
            .try_for_each(|word| stdout.write_all(&[word.as_encoded_bytes(), b"\0"].concat()))?,
        "print-env" => writeln!(
            stdout,
            "{}",
            std::env::var(value).unwrap_or("unset".to_owned())
        )?,
        "print-cwd" => writeln!(stdout, "{}", std::env::current_dir()?.display())?,
        "flood" => {
            stdout.write_all(&vec![b'o'; value.parse()?])?;
            io::stderr().write_all(&vec![b'e'; value.parse()?])?;
        }
        "copy" => {
            fixture.announce_started()?;
            io::copy(&mut io::stdin(), &mut stdout)?;
        }
        "read-line" | "read-all" => {
            fixture.announce_started()?;
            let mut text = String::new();
            if verb == "read-line" {
                io::stdin().read_line(&mut text)
            } else {
                io::stdin().read_to_string(&mut text)
            }?;
            fixture.note(value, text)?;
        }
        _ => return Ok(false),
    }
    stdout.flush()?;
    Ok(true)
}
