//! A host for the soak test. It runs each line of input as a script, and stops it at the next.

use std::io;
use std::time::Duration;

use nostray::{Command, Stdio, Stop};

fn main() -> io::Result<()> {
    let mut lines = io::stdin().lines();
    while let Some(script) = lines.next() {
        let mut command = Command::new("sh");
        let mut tree = command
            .args(["-c", &script?])
            .stdin(Stdio::null())
            .spawn()?;
        lines.next();
        let outcome = tree.stop(Stop::default().grace(Duration::from_millis(50)))?;
        println!("{}", outcome.verdict);
    }
    Ok(())
}
