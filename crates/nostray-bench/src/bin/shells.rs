//! `shells N immediate|graceful SHELL ARGS...` opens `N` terminals, waits for a `$` on each, closes
//! them all, and prints `took` and the nanoseconds that the close took.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use nostray::Command;
use nostray::terminal::{Close, Size, close_all};

const USAGE: &str = "usage: shells N immediate|graceful SHELL ARGS...";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [count, how, shell, arguments @ ..] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let close = match how.as_str() {
        "immediate" => Close::immediate(),
        "graceful" => Close::graceful(),
        _ => return Err(USAGE.into()),
    };
    let mut terminals = Vec::new();
    for _ in 0..count.parse::<u32>()? {
        let terminal = Command::new(shell)
            .args(arguments)
            .spawn_terminal(Size::default())?;
        BufReader::new(&terminal).skip_until(b'$')?;
        terminals.push(terminal);
    }
    if !terminals
        .iter()
        .all(|terminal| terminal.root().is_running())
    {
        return Err("a shell exited before the close".into());
    }
    let start = Instant::now();
    let outcomes = close_all(&terminals, close, Duration::from_secs(60));
    let took = start.elapsed();
    if !outcomes.iter().all(|outcome| outcome.verdict.is_gone()) {
        return Err("a shell was not confirmed gone".into());
    }
    println!("took {}", took.as_nanos());
    Ok(())
}
