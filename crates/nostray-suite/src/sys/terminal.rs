//! A pseudo-terminal with the test at the keyboard.

use std::ffi::CStr;
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;

use super::{check, in_new_session, with_default_signals};
use crate::wait_until;

/// Dropping it hangs up.
pub struct Terminal {
    master: File,
    device: File,
    screen: Vec<u8>,
}

impl Terminal {
    pub fn open() -> Self {
        static NAME_BUFFER: Mutex<()> = Mutex::new(());
        let open = |path: &str, flags| {
            let mut options = OpenOptions::new();
            options
                .read(true)
                .write(true)
                .custom_flags(libc::O_NOCTTY | flags)
                .open(path)
                .expect("a pseudo-terminal")
        };
        let master = open("/dev/ptmx", libc::O_NONBLOCK);
        let _turn = NAME_BUFFER.lock();
        // SAFETY: the descriptor is an open master, and the mutex keeps `ptsname`'s static buffer ours until it is copied.
        let name = unsafe {
            check(libc::grantpt(master.as_raw_fd())).expect("grantpt");
            check(libc::unlockpt(master.as_raw_fd())).expect("unlockpt");
            let name = libc::ptsname(master.as_raw_fd());
            assert!(!name.is_null(), "the terminal has no name");
            CStr::from_ptr(name).to_string_lossy().into_owned()
        };
        Self {
            master,
            device: open(&name, 0),
            screen: Vec::new(),
        }
    }

    /// The command leads a session on this terminal, as a login shell does.
    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let device = || self.device.try_clone().expect("a spare descriptor");
        command
            .stdin(device())
            .stdout(device())
            .stderr(device())
            .env("TERM", "xterm");
        in_new_session(with_default_signals(command));
        // SAFETY: this `ioctl` takes no pointer and is async-signal-safe.
        unsafe { command.pre_exec(|| check(libc::ioctl(0, libc::TIOCSCTTY as _, 0)).map(drop)) }
    }

    pub fn press(&mut self, keys: &str) {
        self.master
            .write_all(keys.as_bytes())
            .expect("the terminal takes input");
    }

    /// Waits for the text to appear, and returns everything shown so far.
    #[track_caller]
    pub fn wait_to_show(&mut self, text: &str) -> String {
        wait_until(&format!("the terminal shows {text:?}"), || {
            // This ends in "would block", having kept what it read.
            let _ = self.master.read_to_end(&mut self.screen);
            String::from_utf8_lossy(&self.screen).contains(text)
        });
        String::from_utf8_lossy(&self.screen).into_owned()
    }
}
