//! Shows a rerun's output as the test's own: as it comes, under the harness's capture, and
//! without the lines that the second harness prints around it.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use nostray::Tree;

const BEGIN: &str = "\u{1}nostray: the test begins\u{1}";
const END: &str = "\u{1}nostray: the test ends\u{1}";

/// In the rerun, prints markers around the part of stdout that belongs to the test.
pub struct Marks;

impl Marks {
    pub fn begin() -> Self {
        println!("{BEGIN}");
        Self
    }
}

impl Drop for Marks {
    fn drop(&mut self) {
        println!("{END}");
    }
}

/// Copies the rerun's output on two threads. The channel carries one message if the test began, and
/// closes once both pipes have closed.
pub struct OutputRelay(Receiver<()>);

impl OutputRelay {
    pub fn start(tree: &mut Tree) -> Self {
        let (began, receiver) = mpsc::channel();
        // A thread inherits the harness's capture from the test that spawns it.
        if let Some(stderr) = tree.stderr.take() {
            let held = began.clone();
            thread::spawn(move || {
                lines(stderr).for_each(|line| eprint!("{line}"));
                drop(held);
            });
        }
        if let Some(stdout) = tree.stdout.take() {
            thread::spawn(move || relay_marked(stdout, &began));
        }
        Self(receiver)
    }

    /// Waits for the rest of the output, and says whether the test's body was entered.
    pub fn finish(self, timeout: Duration) -> bool {
        let mut began = false;
        while self.0.recv_timeout(timeout).is_ok() {
            began = true;
        }
        began
    }
}

fn relay_marked(stdout: impl Read, began: &Sender<()>) {
    // A test may run itself again as a helper, which marks its output too.
    let mut depth = 0_usize;
    for line in lines(stdout) {
        let (text, change) = match (line.split_once(BEGIN), line.split_once(END)) {
            (Some((text, _)), _) => (text, 1),
            (_, Some((text, _))) => (text, -1),
            _ => (line.as_str(), 0),
        };
        if depth > 0 {
            print!("{text}");
        } else if change > 0 {
            let _ = began.send(());
        }
        depth = depth.saturating_add_signed(change);
    }
}

fn lines(pipe: impl Read) -> impl Iterator<Item = String> {
    let mut pipe = BufReader::new(pipe);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = pipe.read_until(b'\n', &mut line).ok()?;
        (length > 0).then(|| String::from_utf8_lossy(&line).into_owned())
    })
}
