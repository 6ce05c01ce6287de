//! Blocks every reader of this process's command line and environment, as a hung file system can.
//!
//! One thread faults in a page of a FUSE file. The first read fails, and the kernel then retries
//! without letting go of the process's memory lock. That second read is never answered. Another
//! thread asks for the lock as a writer, and all later readers queue behind it.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{ptr, thread};

use nostray_suite::sys::check;

const GETATTR: u32 = 3;
const OPEN: u32 = 14;
const READ: u32 = 15;
const INIT: u32 = 26;
const PAGE: usize = 4096;

/// Mounts on the file `path`, in a mount namespace of this process's own. `announce` is called just
/// before the calling thread blocks, which it does until the process is killed.
pub fn hold(path: &Path, announce: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mut device = File::options().read(true).write(true).open("/dev/fuse")?;
    File::create(path)?;
    let fd = device.as_raw_fd();
    let options = CString::new(format!("fd={fd},rootmode=100000,user_id=0,group_id=0"))?;
    let (target, fuse) = (CString::new(path.as_os_str().as_bytes())?, c"fuse".as_ptr());
    // SAFETY: every pointer is null or a C string.
    unsafe {
        check(libc::unshare(libc::CLONE_NEWNS))?;
        let private = libc::MS_REC | libc::MS_PRIVATE;
        check(libc::mount(
            ptr::null(),
            c"/".as_ptr(),
            ptr::null(),
            private,
            ptr::null(),
        ))?;
        check(libc::mount(
            fuse,
            target.as_ptr(),
            fuse,
            0,
            options.as_ptr().cast(),
        ))?;
    }
    let path = path.to_owned();
    thread::Builder::new().stack_size(1 << 18).spawn(move || {
        // The kernel takes the file for empty until it has asked for its size.
        path.metadata().unwrap();
        // The file is closed at once: a close at exit would wait for an answer that never comes.
        let page = map_page(File::open(path).unwrap().as_raw_fd(), 0);
        // SAFETY: the page is mapped, and the file covers it.
        unsafe { page.read_volatile() }
    })?;
    while answer(&mut device)? != READ {}
    // The second read is left in the queue, where a fatal signal can still cancel it.
    let mut request = libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: the list has one entry.
    check(unsafe { libc::poll(&mut request, 1, -1) })?;
    announce()?;
    map_page(-1, libc::MAP_ANONYMOUS);
    Err(io::Error::other("the memory lock was not held"))
}

fn map_page(fd: i32, flags: i32) -> *const u8 {
    let flags = flags | libc::MAP_PRIVATE;
    // SAFETY: the kernel picks an unused address.
    unsafe { libc::mmap(ptr::null_mut(), PAGE, libc::PROT_READ, flags, fd, 0) }.cast()
}

/// Answers one request, for a file of one page that cannot be read, and returns its operation.
fn answer(device: &mut File) -> io::Result<u32> {
    let mut request = [0; 16 * PAGE];
    let _ = device.read(&mut request)?;
    let operation = u32::from_ne_bytes(std::array::from_fn(|at| request[4 + at]));
    let (error, body) = match operation {
        // Protocol 7.22, without read-ahead.
        INIT => (0, [7_u32, 22, 0, 0, 0, 0].map(u32::to_ne_bytes).concat()),
        GETATTR => {
            let mut attributes = vec![0; 104];
            attributes[24..32].copy_from_slice(&(PAGE as u64).to_ne_bytes());
            attributes[76..80].copy_from_slice(&(libc::S_IFREG | 0o400).to_ne_bytes());
            (0, attributes)
        }
        OPEN => (0, vec![0; 16]),
        READ => (-libc::EIO, Vec::new()),
        _ => (-libc::ENOSYS, Vec::new()),
    };
    let header = [16 + body.len() as i32, error]
        .map(i32::to_ne_bytes)
        .concat();
    device.write_all(&[&header, &request[8..16], &body].concat())?;
    Ok(operation)
}
