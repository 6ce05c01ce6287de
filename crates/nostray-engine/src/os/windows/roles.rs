//! Tells services and desktop applications from orphans that nobody looks after.

use std::fs::File;
use std::io;
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;
use std::ptr;

use windows_sys::Win32::Security::{
    GetLengthSid, GetTokenInformation, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::OpenProcessToken;

use super::handle::{checked, owned};
use super::process::{ProcessHandle, read_process};
use super::table::table;
use crate::model::{ProcessInfo, Role};

pub const KEEPER_ADOPTS_ORPHANS: bool = false;

/// The parents of services and of scheduled tasks.
const SERVICE_MANAGERS: [&str; 2] = ["services.exe", "svchost.exe"];

/// In a program's file: where the offset of the PE header is, and the subsystem within that header.
const HEADER_OFFSET_AT: u64 = 0x3c;
const SUBSYSTEM_AT: u64 = 0x5c;
const CONSOLE_SUBSYSTEM: u16 = 3;

/// This user's running processes, without the hosts of consoles.
pub fn own_processes() -> io::Result<Vec<ProcessInfo>> {
    let this = ProcessHandle::open(std::process::id(), 0)?;
    let user = user_of(&this.ok_or(io::ErrorKind::NotFound)?)?;
    let read_if_ours = |pid| {
        let process = ProcessHandle::open(pid, 0).ok()??;
        let is_ours = user_of(&process).ok()? == user && !process.is_console_host();
        (process.read_process().ok()).filter(|seen| is_ours && seen.is_alive())
    };
    let rows = table()?.into_iter();
    Ok(rows.filter_map(|row| read_if_ours(row.pid)).collect())
}

pub fn role_of(process: &ProcessInfo) -> Role {
    let parent = read_process(process.ppid).ok().flatten();
    let is_service = parent.is_some_and(|parent| {
        parent.is_parent_of(process) && SERVICE_MANAGERS.contains(&&*parent.name.to_lowercase())
    });
    let handle = ProcessHandle::find(process.id, 0).ok().flatten();
    match handle.and_then(|it| subsystem_of(it.image()?).ok()) {
        _ if is_service => Role::Service,
        Some(subsystem) if subsystem != CONSOLE_SUBSYSTEM => Role::Application,
        _ => Role::Other,
    }
}

/// Whether its parent has certainly exited. A program that cannot be read may be an application.
pub fn looks_abandoned(process: &ProcessInfo) -> bool {
    let is_orphan = read_process(process.ppid)
        .is_ok_and(|parent| !parent.is_some_and(|it| it.is_alive() && it.is_parent_of(process)));
    let is_readable = || {
        let handle = ProcessHandle::find(process.id, 0).ok().flatten();
        handle.is_some_and(|it| it.image().is_some_and(|it| subsystem_of(it).is_ok()))
    };
    process.ppid != 0 && is_orphan && is_readable()
}

fn subsystem_of(program: &Path) -> io::Result<u16> {
    let (file, mut header, mut subsystem) = (File::open(program)?, [0; 4], [0; 2]);
    file.seek_read(&mut header, HEADER_OFFSET_AT)?;
    let header = u64::from(u32::from_le_bytes(header));
    file.seek_read(&mut subsystem, header + SUBSYSTEM_AT)?;
    Ok(u16::from_le_bytes(subsystem))
}

/// The bytes of the security identifier of the user whom it runs as.
fn user_of(process: &ProcessHandle) -> io::Result<Vec<u8>> {
    let (process, mut token) = (process.as_handle().as_raw_handle(), ptr::null_mut());
    // SAFETY: the process's handle is open, and the token's is new.
    let token = unsafe {
        checked(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
        owned(token)?
    };
    let (mut buffer, mut needed) = ([0_u64; 16], 0);
    let (size, into) = (size_of_val(&buffer) as u32, buffer.as_mut_ptr().cast());
    // SAFETY: the buffer is aligned, and has the size that is given. The call fills it with a
    // record, and with the identifier that the record points to.
    unsafe {
        let token = token.as_raw_handle();
        checked(GetTokenInformation(
            token,
            TokenUser,
            into,
            size,
            &mut needed,
        ))?;
        let user = (*into.cast::<TOKEN_USER>()).User.Sid;
        Ok(std::slice::from_raw_parts(user.cast::<u8>(), GetLengthSid(user) as usize).to_vec())
    }
}
