//! Starts a sidecar, talks to it, and stops it gracefully: `cargo run --example sidecar`.
//!
//! The sidecar is this program again. It starts a helper and forgets it, as sidecars do.

use std::io::{self, BufRead, BufReader, Write};
use std::time::Duration;

use nostray::{Command, Stdio, Stop};

fn main() -> io::Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("sidecar") => sidecar(),
        Some("helper") => {
            std::thread::sleep(Duration::from_secs(60));
            Ok(())
        }
        _ => host(),
    }
}

fn host() -> io::Result<()> {
    let mut tree = Command::new(std::env::current_exe()?)
        .arg("sidecar")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;

    let mut answers = BufReader::new(tree.stdout.take().expect("it is piped"));
    writeln!(tree.stdin.as_mut().expect("it is piped"), "hello")?;
    let mut answer = String::new();
    answers.read_line(&mut answer)?;
    print!("the sidecar says {answer}");

    let members = tree.members()?;
    let outcome = tree.stop(Stop::default().farewell("shutdown\n", Duration::from_secs(1)))?;
    println!(
        "{}, {} after {:.0?}",
        outcome.ending, outcome.verdict, outcome.elapsed
    );
    for member in &outcome.processes {
        println!("it left {member}");
    }
    assert!(members.iter().all(|member| !member.is_running()));
    Ok(())
}

fn sidecar() -> io::Result<()> {
    std::process::Command::new(std::env::current_exe()?)
        .arg("helper")
        .spawn()?;
    for line in io::stdin().lines() {
        match line?.as_str() {
            "shutdown" => break,
            request => println!("{}", request.to_uppercase()),
        }
    }
    Ok(())
}
