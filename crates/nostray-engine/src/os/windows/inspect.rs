//! What a process's own memory says about it, for rules and reports. What cannot be read is left out.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};
use std::ptr;

use windows_sys::Wdk::System::Threading::{
    NtQueryInformationProcess, ProcessCommandLineInformation,
};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::PROCESS_VM_READ;

use super::ports;
use super::process::ProcessHandle;
use crate::model::{Details, ProcessInfo, VariableReader};
use crate::os::parsers::quoting;

/// More than this is no environment, but a record that its process has overwritten.
const MAX_ENVIRONMENT_BYTES: usize = 16 << 20;

/// `UNICODE_STRING`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Text {
    bytes: u16,
    capacity: u16,
    address: usize,
}

/// `RTL_USER_PROCESS_PARAMETERS`, as far as it is needed. Windows documents only the command line.
#[repr(C)]
#[derive(Default)]
struct Parameters {
    lengths_and_flags: [u32; 4],
    console: usize,
    console_flags: u32,
    streams: [usize; 3],
    folder: Text,
    folder_handle: usize,
    library_and_image_paths: [Text; 2],
    command_line: Text,
    environment: usize,
    window: [u32; 9],
    title_and_startup_data: [Text; 4],
    drives: [Drive; 32],
    environment_bytes: usize,
    environment_version_and_package: [usize; 2],
    process_group: u32,
}

#[repr(C)]
#[derive(Default)]
struct Drive([u32; 2], Text);

#[cfg(target_pointer_width = "64")]
const _: () = {
    assert!(std::mem::offset_of!(Parameters, command_line) == 0x70);
    assert!(std::mem::offset_of!(Parameters, process_group) == 0x408);
};

/// A process whose memory may be read.
struct Memory {
    process: ProcessHandle,
    parameters: Parameters,
}

impl Memory {
    fn of(seen: &ProcessInfo) -> Option<Self> {
        Self::new(ProcessHandle::find(seen.id, PROCESS_VM_READ).ok()??)
    }

    fn new(process: ProcessHandle) -> Option<Self> {
        let (mut block, mut parameters) = ([0_usize; 5], Parameters::default());
        // SAFETY: both have only numbers.
        unsafe {
            read(
                &process,
                process.basics().ok()?.environment_block,
                &mut block,
            )?;
            read(&process, block[4], &mut parameters)?;
        }
        Some(Self {
            process,
            parameters,
        })
    }

    fn units(&self, address: usize, bytes: usize) -> Option<Vec<u16>> {
        let mut units = vec![0; bytes / 2];
        // SAFETY: it has only numbers.
        unsafe { read(&self.process, address, &mut units[..]) }?;
        Some(units)
    }

    fn text(&self, text: Text) -> Option<Vec<u16>> {
        self.units(text.address, text.bytes.into())
    }
}

/// # Safety
/// Any bytes must be a valid `T`.
unsafe fn read<T: ?Sized>(process: &ProcessHandle, address: usize, into: &mut T) -> Option<()> {
    let (process, from) = (
        process.as_handle().as_raw_handle(),
        ptr::without_provenance(address),
    );
    let (size, into) = (size_of_val(into), ptr::from_mut(into).cast());
    // SAFETY: the call writes no more than `size` bytes, and checks the other process's address.
    (unsafe { ReadProcessMemory(process, from, into, size, ptr::null_mut()) } != 0).then_some(())
}

/// What no documented call tells about this process's console.
pub struct OwnConsole {
    pub has_handle: bool,
    pub ignores_ctrl_c: bool,
}

pub fn own_console() -> Option<OwnConsole> {
    let this = ProcessHandle::open(std::process::id(), PROCESS_VM_READ).ok()??;
    let parameters = Memory::new(this)?.parameters;
    Some(OwnConsole {
        has_handle: parameters.console != 0,
        ignores_ctrl_c: parameters.console_flags & 1 != 0,
    })
}

pub fn command_line(seen: &ProcessInfo) -> Vec<String> {
    let from_memory = || {
        let memory = Memory::of(seen)?;
        memory.text(memory.parameters.command_line)
    };
    let line = ask_for_command_line(seen).or_else(from_memory);
    let words = quoting::split(&line.unwrap_or_default());
    words
        .iter()
        .map(|word| String::from_utf16_lossy(word))
        .collect()
}

/// This needs no right to read the process's memory.
fn ask_for_command_line(seen: &ProcessInfo) -> Option<Vec<u16>> {
    #[repr(C)]
    struct Answer(Text, [u16; 1 << 15]);
    let process = ProcessHandle::find(seen.id, 0).ok()??;
    let mut answer = Box::new(Answer(Text::default(), [0; 1 << 15]));
    let (process, into) = (
        process.as_handle().as_raw_handle(),
        (&raw mut *answer).cast(),
    );
    let (class, size) = (ProcessCommandLineInformation, size_of::<Answer>() as u32);
    // SAFETY: the handle is open, and the call writes no more than `size` bytes of numbers.
    let status = unsafe { NtQueryInformationProcess(process, class, into, size, ptr::null_mut()) };
    let Answer(text, units) = &*answer;
    (status >= 0 && text.address == units.as_ptr().addr())
        .then(|| units[..usize::from(text.bytes) / 2].to_vec())
}

pub fn variable_reader(seen: &ProcessInfo) -> VariableReader {
    let block = Memory::of(seen).and_then(|memory| {
        let bytes = memory.parameters.environment_bytes;
        memory.units(
            memory.parameters.environment,
            bytes.min(MAX_ENVIRONMENT_BYTES),
        )
    });
    let block = String::from_utf16_lossy(&block.unwrap_or_default());
    Box::new(move |wanted| {
        // What follows the empty entry is left over from a longer environment.
        let entries = block.split('\0').take_while(|entry| !entry.is_empty());
        entries
            .filter_map(|entry| entry.split_once('='))
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.to_owned())
    })
}

/// Windows does not say who holds the other end of a pipe.
pub fn details(processes: &[&ProcessInfo]) -> Vec<Details> {
    let listening = if processes.is_empty() {
        Vec::new()
    } else {
        ports::listening()
    };
    let describe = |seen: &&ProcessInfo| {
        let own = listening.iter().filter(|socket| socket.pid == seen.id.pid);
        Details {
            cwd: working_folder(seen),
            ports: own.map(|socket| socket.port).collect(),
            ..Details::default()
        }
    };
    processes.iter().map(describe).collect()
}

fn working_folder(seen: &ProcessInfo) -> Option<PathBuf> {
    let memory = Memory::of(seen)?;
    let folder = OsString::from_wide(&memory.text(memory.parameters.folder)?);
    // This drops the backslash at its end.
    Some(Path::new(&folder).components().collect())
}

/// The number by which console events are addressed to this process.
pub fn process_group(pid: u32) -> Option<u32> {
    let memory = Memory::new(ProcessHandle::open(pid, PROCESS_VM_READ).ok()??)?;
    Some(memory.parameters.process_group)
}
