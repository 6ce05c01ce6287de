//! A program that uses the library, with `MIB` mebibytes resident.
//!
//! - `host MIB spawn RUNS PROGRAM` spawns and waits through std and through nostray in turn, and prints the nanoseconds
//!   that each pair took.
//! - `host MIB own PROGRAM ARGS...` owns that command until it exits.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (mebibytes, job) = arguments
        .split_first()
        .ok_or("usage: host MIB spawn|own ...")?;
    let ballast = black_box(vec![1_u8; mebibytes.parse::<usize>()? << 20]);
    match job {
        ["spawn", runs, program] => {
            for _ in 0..runs.parse::<u32>()? {
                let start = Instant::now();
                let status = std::process::Command::new(program).status()?;
                let bare = start.elapsed();
                let outcome = nostray::Command::new(program).spawn()?.wait()?;
                let both = start.elapsed();
                if !status.success() || !outcome.verdict.is_gone() || outcome.status != Some(status)
                {
                    return Err(format!("{program}: {status}, {outcome:?}").into());
                }
                println!("{} {}", bare.as_nanos(), (both - bare).as_nanos());
            }
        }
        ["own", program, arguments @ ..] => drop(
            nostray::Command::new(program)
                .args(arguments)
                .spawn()?
                .wait()?,
        ),
        _ => return Err("usage: host MIB spawn|own ...".into()),
    }
    black_box(ballast);
    Ok(())
}
