//! macOS's own view of a process, from libproc.

use nostray::Verdict;

use crate::liveness::ProcessState;

pub const BEST_VERDICT: Verdict = Verdict::Observed;

pub fn read_state(pid: u32) -> Option<ProcessState> {
    // With zero here, a process vanishes as it starts to exit, before its files are closed.
    const ZOMBIES_TOO: u64 = 1;
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    // SAFETY: the record is plain data, for which zeroes are valid, and the call is given its size.
    let (written, info) = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        (
            libc::proc_pidinfo(
                pid as _,
                libc::PROC_PIDTBSDINFO,
                ZOMBIES_TOO,
                (&raw mut info).cast(),
                size,
            ),
            info,
        )
    };
    (written == size).then(|| ProcessState {
        birth: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        running: info.pbi_status != libc::SZOMB,
    })
}
