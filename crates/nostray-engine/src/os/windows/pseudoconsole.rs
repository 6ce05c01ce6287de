//! ConPTY. Its calls are looked up at run time, so that a program which has no use for them still
//! loads on a Windows older than 1809.

use std::ffi::CStr;
use std::io::{self, PipeReader, PipeWriter};
use std::mem::transmute;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Console::{COORD, HPCON};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::core::HRESULT;

type Unknown = unsafe extern "system" fn() -> isize;
type Create = unsafe extern "system" fn(COORD, HANDLE, HANDLE, u32, *mut HPCON) -> HRESULT;
type Resize = unsafe extern "system" fn(HPCON, COORD) -> HRESULT;
type Close = unsafe extern "system" fn(HPCON);

/// Dropping it sends its clients a close event, and may wait until all its output has been read.
pub struct Pseudoconsole {
    handle: HPCON,
    resize: Resize,
    close: Close,
}

impl Pseudoconsole {
    /// The console takes copies of the pipes. Ours are closed, so that its exit ends the output.
    pub fn new(columns: u16, rows: u16, input: PipeReader, output: PipeWriter) -> io::Result<Self> {
        // SAFETY: these are the documented signatures of the three calls.
        let (create, resize, close) = unsafe {
            (
                transmute::<Unknown, Create>(look_up(c"CreatePseudoConsole")?),
                transmute::<Unknown, Resize>(look_up(c"ResizePseudoConsole")?),
                transmute::<Unknown, Close>(look_up(c"ClosePseudoConsole")?),
            )
        };
        let (input, output, mut handle) = (input.as_raw_handle(), output.as_raw_handle(), 0);
        // SAFETY: both pipes are open, and the pointer is to a local of the right type.
        checked(unsafe { create(size(columns, rows), input, output, 0, &mut handle) })?;
        Ok(Self {
            handle,
            resize,
            close,
        })
    }

    pub fn raw(&self) -> HPCON {
        self.handle
    }

    pub fn resize(&self, columns: u16, rows: u16) -> io::Result<()> {
        // SAFETY: the console is open.
        checked(unsafe { (self.resize)(self.handle, size(columns, rows)) })
    }
}

impl Drop for Pseudoconsole {
    fn drop(&mut self) {
        // SAFETY: the console is open, and nothing uses it after this.
        unsafe { (self.close)(self.handle) };
    }
}

fn look_up(name: &CStr) -> io::Result<Unknown> {
    // SAFETY: both names are terminated, and every process has that library loaded for good.
    let found = unsafe {
        GetProcAddress(
            GetModuleHandleA(c"kernel32.dll".as_ptr().cast()),
            name.as_ptr().cast(),
        )
    };
    found.ok_or_else(|| {
        io::Error::new(
            io::ErrorKind::Unsupported,
            "it takes Windows 10 version 1809",
        )
    })
}

fn size(columns: u16, rows: u16) -> COORD {
    COORD {
        X: columns.cast_signed(),
        Y: rows.cast_signed(),
    }
}

fn checked(result: HRESULT) -> io::Result<()> {
    (result >= 0)
        .then_some(())
        .ok_or_else(|| io::Error::from_raw_os_error(result))
}
