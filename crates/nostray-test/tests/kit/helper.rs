//! The programs that these tests start: copies of the test binary, which run only [`program`].

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nostray_test::nostray::{self, Process};
use nostray_test::{exit_with_owner, wait_until};

const LIFETIME: Duration = Duration::from_secs(600);

/// One helper, known by the directory in which it holds a lock.
pub struct Helper(pub PathBuf);

impl Helper {
    pub fn at(directory: impl AsRef<Path>) -> Self {
        fs::create_dir_all(&directory).unwrap();
        Self(directory.as_ref().to_owned())
    }

    fn arguments<'a>(&'a self, role: &'a str) -> [&'a str; 6] {
        // To the harness, the last two are filters that match nothing.
        let directory = self.0.to_str().unwrap();
        let test = "helper::program";
        [test, "--exact", "--ignored", "--nocapture", role, directory]
    }

    /// Has no pipe to us, so that no reader can be waiting for its end.
    pub fn command(&self, role: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env::current_exe().unwrap());
        command.args(self.arguments(role));
        command.stdin(Stdio::null());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn guarded(&self, role: &str) -> nostray::Command {
        let mut command = nostray::Command::new(env::current_exe().unwrap());
        command.args(self.arguments(role));
        command.stdout(nostray::Stdio::null());
        command
    }

    pub fn start(&self, role: &str) -> std::process::Child {
        let child = self.command(role).spawn().unwrap();
        self.wait_until_ready();
        child
    }

    /// Leaves an orphan with an empty environment.
    pub fn daemonize(&self) {
        assert!(self.command("fork").status().unwrap().success());
    }

    pub fn wait_until_ready(&self) {
        wait_until("the helper is ready", || self.has_started());
    }

    pub fn has_started(&self) -> bool {
        self.0.join("ready").exists()
    }

    pub fn pid(&self) -> u32 {
        let pid = fs::read_to_string(self.0.join("ready")).unwrap();
        pid.parse().unwrap()
    }

    /// Asks the helper to exit.
    pub fn release(&self) {
        fs::write(self.0.join("release"), "").unwrap();
    }

    /// Checks whether the helper runs, using none of nostray's code. The helper must have started.
    pub fn is_alive(&self) -> bool {
        let lock = File::open(self.0.join("lock")).expect("the helper never started");
        let held = lock.try_lock_shared().is_err();
        // Closing is not enough while a child that another test has just forked shares the file.
        let _ = lock.unlock();
        held
    }

    fn announce(&self) -> File {
        let lock = File::create(self.0.join("lock")).unwrap();
        lock.lock().unwrap();
        fs::write(self.0.join("pid"), std::process::id().to_string()).unwrap();
        fs::rename(self.0.join("pid"), self.0.join("ready")).unwrap();
        lock
    }

    pub fn wait_for_release(&self) {
        let began = Instant::now();
        while self.0.exists() && !self.0.join("release").exists() && began.elapsed() < LIFETIME {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
#[ignore = "a helper program, which other tests start"]
#[expect(clippy::zombie_processes, reason = "orphans are the point")]
fn program() {
    let arguments: Vec<String> = env::args().collect();
    let [_, _, _, _, _, role, directory] = &arguments[..] else {
        return;
    };
    let helper = Helper(directory.into());
    match role.as_str() {
        "hold" => {
            let _lock = helper.announce();
            helper.wait_for_release();
        }
        "fork" => {
            helper.command("hold").env_clear().spawn().unwrap();
            helper.wait_until_ready();
        }
        "straggle" => {
            let parent = Process::parent().unwrap();
            let _lock = helper.announce();
            parent.wait_gone(LIFETIME);
            // This delay is the behaviour under test: the helper is slow to notice that its parent
            // has gone.
            thread::sleep(Duration::from_secs(2));
        }
        "obey" => {
            exit_with_owner();
            let _lock = helper.announce();
            helper.wait_for_release();
        }
        "obey-after-a-line" => {
            exit_with_owner();
            let _lock = helper.announce();
            let line = io::stdin().lines().next().unwrap().unwrap();
            fs::write(helper.0.join("line"), line).unwrap();
            helper.wait_for_release();
        }
        "own-an-obedient-child" => {
            Helper::at(helper.0.join("child")).start("obey");
            let _lock = helper.announce();
            helper.wait_for_release();
        }
        unknown => panic!("no role {unknown}"),
    }
}
