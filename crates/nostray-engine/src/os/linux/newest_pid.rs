//! Tells whether any process has been born, by the newest pid, which ends `/proc/loadavg`.

use std::os::fd::OwnedFd;

use rustix::fs::{PROC_SUPER_MAGIC, fstatfs};

use super::procfs;

pub struct NewestPid(OwnedFd);

impl NewestPid {
    /// `None` if the file cannot be trusted. A container may mount a copy over it, which is stale
    /// or is brought up to date only now and then, and a sandbox may imitate it with a constant.
    pub fn open() -> Option<Self> {
        let file = Self::on_procfs()?;
        let before = file.read()?;
        // A thread takes a pid too, so the number must move.
        std::thread::Builder::new().spawn(|| {}).ok()?.join().ok()?;
        (file.read()? != before).then_some(file)
    }

    /// For a caller that has its own way to tell a constant from the real number.
    pub fn on_procfs() -> Option<Self> {
        let file = procfs::open(format_args!("loadavg")).ok()?;
        (fstatfs(&file).ok()?.f_type == PROC_SUPER_MAGIC).then_some(Self(file))
    }

    pub fn read(&self) -> Option<u64> {
        let mut text = [0; 128];
        let length = rustix::io::pread(&self.0, &mut text, 0).ok()?;
        let mut fields = text[..length].trim_ascii().rsplit(|&byte| byte == b' ');
        procfs::number(fields.next()?)
    }
}
