//! Waits for the kernel to close the files that a dead member held through io_uring.
//!
//! The kernel takes a ring apart in the background, some 16 ms after its process has been reaped,
//! and until then the ring's sockets and locks stay taken. Nothing announces the end of that work.
//! So the keeper closes a ring of its own, which holds the writing end of a pipe. That ring goes
//! through the same steps, later than the member's, and the pipe tells when they are over.

use std::io::{self, PipeReader};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

use crate::os::unix::poll;

/// The kernel works on several rings at once, so our first ring can finish just ahead of a
/// member's. The second one starts only then.
const RINGS: u8 = 2;

const IORING_REGISTER_FILES: u32 = 2;

#[derive(Default)]
pub struct RingTeardown {
    rings_left: u8,
    pipe: Option<PipeReader>,
}

impl RingTeardown {
    /// A member has been seen to have a ring.
    pub fn expect(&mut self) {
        self.rings_left = RINGS;
    }

    /// Call it once every member has been reaped, and then until it is true. It never blocks.
    pub fn is_over(&mut self) -> bool {
        self.pipe.take_if(|pipe| {
            let end_of_file = PollFd::new(pipe, PollFlags::IN);
            matches!(poll(&mut [end_of_file], Some(Duration::ZERO)), Ok(1..))
        });
        if self.pipe.is_none() && self.rings_left > 0 {
            self.rings_left -= 1;
            self.pipe = close_a_ring().ok();
        }
        self.pipe.is_none() && self.rings_left == 0
    }
}

/// Returns a pipe that reaches its end of file once the ring has been taken apart.
fn close_a_ring() -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    let mut parameters = [0_u64; 15];
    // SAFETY: the buffer has the size of an `io_uring_params`, and all zeroes are the defaults.
    let ring = unsafe { libc::syscall(libc::SYS_io_uring_setup, 1_u32, &mut parameters) };
    if ring < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it, and the list has one entry.
    unsafe {
        let ring = OwnedFd::from_raw_fd(ring as i32);
        let (ring, files) = (ring.as_raw_fd(), [writer.as_raw_fd()]);
        libc::syscall(
            libc::SYS_io_uring_register,
            ring,
            IORING_REGISTER_FILES,
            &files,
            1_u32,
        );
    }
    Ok(reader)
}
