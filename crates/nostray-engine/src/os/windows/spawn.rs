//! `CreateProcessW`. The standard library cannot start a process inside a job, only move it there
//! afterwards, and an owner that died in between would leave it behind.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString, c_void};
use std::marker::PhantomData;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::Globalization::{CSTR_EQUAL, CompareStringOrdinal};
use windows_sys::Win32::System::Console::HPCON;
use windows_sys::Win32::System::Threading::{
    CREATE_UNICODE_ENVIRONMENT, CreateProcessW, DeleteProcThreadAttributeList,
    EXTENDED_STARTUPINFO_PRESENT, GetStartupInfoW, InitializeProcThreadAttributeList,
    PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROC_THREAD_ATTRIBUTE_JOB_LIST,
    PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, PROCESS_CREATION_FLAGS, PROCESS_INFORMATION,
    STARTF_USESTDHANDLES, STARTUPINFOEXW, STARTUPINFOW, UpdateProcThreadAttribute,
};

use super::console::CtrlCForChild;
use super::handle::{checked, owned, terminated, wide};
use super::lookup::{Search, ordinary, system_folder};
use super::process::ProcessHandle;
use super::streams::{Channel, STANDARD, own_stream};
use crate::model::RootSpec;
use crate::os::parsers::quoting;

/// What the child gets of this process's handles.
pub enum Inheritance {
    /// All that it would have had in this process's place, the C runtime's descriptors included.
    Everything,
    /// These standard streams and no more, so that it holds no pipe of another tree's.
    Streams(Vec<Option<Channel>>),
    /// None, but it is attached to this console.
    Pseudoconsole(HPCON),
}

/// A command in the form that the system takes. Every text is terminated.
pub struct Launch {
    program: Vec<u16>,
    line: Vec<u16>,
    environment: Vec<u16>,
    cwd: Option<Vec<u16>>,
}

impl Launch {
    pub fn new(spec: &RootSpec) -> io::Result<Self> {
        let variables = environment(spec);
        let variable = |wanted: &str| {
            let found = variables
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.as_os_str())
        };
        let cwd = spec
            .cwd
            .as_ref()
            .map(|cwd| ordinary(Path::new(cwd)))
            .transpose()?;
        let search = Search {
            path: variable("PATH"),
            extensions: variable("PATHEXT"),
            cwd: cwd.as_deref(),
        };
        let refused = |refusal: quoting::Refusal| {
            io::Error::new(io::ErrorKind::InvalidInput, refusal.to_string())
        };
        let args = Vec::from_iter(spec.args.iter().map(wide));
        let raw = &spec.raw_args;
        let mut line = quoting::program_line(&wide(&spec.program), &args, raw).map_err(refused)?;
        let mut program = search.find(&spec.program)?;
        if quoting::is_batch_file(&wide(&program)) {
            // The interpreter would start all the same, and fail with a code of its own.
            program.metadata()?;
            line = quoting::batch_line(&wide(&program), &args, raw).map_err(refused)?;
            program = system_folder().join("cmd.exe");
        }
        line.push(0);
        Ok(Self {
            program: terminated(program)?,
            line,
            environment: environment_block(&variables)?,
            cwd: cwd.map(terminated).transpose()?,
        })
    }

    /// The child is in the jobs from the moment that it exists. Each is nested in the one before.
    pub fn start(
        &self,
        inheritance: &Inheritance,
        jobs: &[BorrowedHandle<'_>],
        flags: PROCESS_CREATION_FLAGS,
    ) -> io::Result<ProcessHandle> {
        let mut startup = STARTUPINFOEXW::default();
        let streams: Vec<Option<BorrowedHandle<'_>>> = match inheritance {
            Inheritance::Everything => {
                startup.StartupInfo = own_startup();
                STANDARD.map(own_stream).into()
            }
            Inheritance::Streams(streams) => streams
                .iter()
                .map(|stream| stream.as_ref().map(AsHandle::as_handle))
                .collect(),
            Inheritance::Pseudoconsole(_) => vec![None; 3],
        };
        // Until they are closed, a child that other code of this process starts gets them too.
        let streams = Vec::from_iter(
            streams
                .into_iter()
                .map(|stream| stream.and_then(made_inheritable)),
        );
        let stream = |index: usize| streams[index].unwrap_or(ptr::null_mut());
        let info = &mut startup.StartupInfo;
        (info.hStdInput, info.hStdOutput, info.hStdError) = (stream(0), stream(1), stream(2));
        info.cb = size_of::<STARTUPINFOEXW>() as u32;

        let handles = Vec::from_iter(streams.iter().flatten().copied());
        let jobs = Vec::from_iter(jobs.iter().map(AsRawHandle::as_raw_handle));
        let inherits_all = matches!(inheritance, Inheritance::Everything);
        let mut attributes = Attributes::new()?;
        attributes.add_handles(PROC_THREAD_ATTRIBUTE_JOB_LIST, &jobs)?;
        if !inherits_all {
            attributes.add_handles(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &handles)?;
        }
        if !handles.is_empty() {
            info.dwFlags |= STARTF_USESTDHANDLES;
        }
        if let Inheritance::Pseudoconsole(console) = *inheritance {
            // Null streams become the console's. Without the flag it would get our redirected ones.
            info.dwFlags |= STARTF_USESTDHANDLES;
            // SAFETY: this attribute takes the handle itself, which the owner keeps open.
            unsafe {
                attributes.add(
                    PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE,
                    console as _,
                    size_of::<HPCON>(),
                )
            }?;
        }
        startup.lpAttributeList = attributes.as_ptr();

        let _ctrl_c =
            matches!(inheritance, Inheritance::Pseudoconsole(_)).then(CtrlCForChild::enable);
        let (mut line, mut child) = (self.line.clone(), PROCESS_INFORMATION::default());
        // SAFETY: every text is terminated, the line may be written to, all that the pointers lead
        // to outlives the call, and the two handles that it returns are new.
        unsafe {
            checked(CreateProcessW(
                self.program.as_ptr(),
                line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                (inherits_all || !handles.is_empty()).into(),
                flags | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
                self.environment.as_ptr().cast(),
                self.cwd.as_ref().map_or(ptr::null(), Vec::as_ptr),
                (&raw const startup).cast(),
                &mut child,
            ))?;
            drop(owned(child.hThread));
            owned(child.hProcess).map(ProcessHandle::new)
        }
    }
}

/// What this process was started with and a child should be too: the C runtime's table of
/// descriptors, by which Node passes a fourth stream.
///
/// The table begins with its number of entries. MSYS and Cygwin put a record of their own there,
/// which begins with 0. A program of theirs that got it would take this process for its MSYS
/// parent, and fail as it tried to copy that parent's memory.
fn own_startup() -> STARTUPINFOW {
    let mut own = STARTUPINFOW::default();
    // SAFETY: the pointer is to a local of the right type.
    unsafe { GetStartupInfoW(&mut own) };
    let has_count = !own.lpReserved2.is_null() && usize::from(own.cbReserved2) >= size_of::<u32>();
    // SAFETY: the block has that many bytes, and lasts as long as the process.
    if !has_count || unsafe { own.lpReserved2.cast::<u32>().read_unaligned() } == 0 {
        return STARTUPINFOW::default();
    }
    STARTUPINFOW {
        cbReserved2: own.cbReserved2,
        lpReserved2: own.lpReserved2,
        ..Default::default()
    }
}

/// `None` for a standard handle that this process was given but did not inherit.
fn made_inheritable(stream: BorrowedHandle<'_>) -> Option<HANDLE> {
    let handle = stream.as_raw_handle();
    // SAFETY: the call takes no pointer, and checks the handle.
    (unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) } != 0)
        .then_some(handle)
}

/// A list of attributes for a new process, whose values live for `'a`.
struct Attributes<'a> {
    memory: Vec<usize>,
    values: PhantomData<&'a [HANDLE]>,
}

impl<'a> Attributes<'a> {
    /// The jobs, and the handles or a pseudoconsole.
    const ROOM: u32 = 2;

    fn new() -> io::Result<Self> {
        let mut size = 0;
        // SAFETY: without a list, the call only says how large one must be.
        unsafe { InitializeProcThreadAttributeList(ptr::null_mut(), Self::ROOM, 0, &mut size) };
        let mut memory = vec![0_usize; size.div_ceil(size_of::<usize>())];
        // SAFETY: the memory has that size.
        checked(unsafe {
            InitializeProcThreadAttributeList(memory.as_mut_ptr().cast(), Self::ROOM, 0, &mut size)
        })?;
        Ok(Self {
            memory,
            values: PhantomData,
        })
    }

    /// The system refuses an empty list, so that is left out.
    fn add_handles(&mut self, attribute: u32, handles: &'a [HANDLE]) -> io::Result<()> {
        if handles.is_empty() {
            return Ok(());
        }
        // SAFETY: the handles outlive the list.
        unsafe { self.add(attribute, handles.as_ptr().cast(), size_of_val(handles)) }
    }

    /// # Safety
    /// `value` must be what `attribute` takes, and stay valid for `'a`.
    unsafe fn add(&mut self, attribute: u32, value: *const c_void, size: usize) -> io::Result<()> {
        let (list, attribute) = (self.as_ptr(), attribute as usize);
        // SAFETY: the list is initialised, and the caller vouches for the value.
        checked(unsafe {
            UpdateProcThreadAttribute(
                list,
                0,
                attribute,
                value,
                size,
                ptr::null_mut(),
                ptr::null(),
            )
        })
    }

    fn as_ptr(&mut self) -> *mut c_void {
        self.memory.as_mut_ptr().cast()
    }
}

impl Drop for Attributes<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` initialised the list, and nothing uses it after this.
        unsafe { DeleteProcThreadAttributeList(self.as_ptr()) };
    }
}

/// In the order that the system wants: by name, whatever its case.
fn environment(spec: &RootSpec) -> Vec<(OsString, OsString)> {
    let mut variables = Vec::from_iter(std::env::vars_os().filter(|_| !spec.clear_env));
    for (name, value) in &spec.env {
        variables.retain(|(other, _)| compare_names(name, other).is_ne());
        variables.extend(value.clone().map(|value| (name.clone(), value)));
    }
    variables.sort_by(|(a, _), (b, _)| compare_names(a, b));
    variables
}

fn compare_names(a: &OsStr, b: &OsStr) -> Ordering {
    let (a, b) = (wide(a), wide(b));
    // SAFETY: each text comes with its length.
    let order =
        unsafe { CompareStringOrdinal(a.as_ptr(), a.len() as i32, b.as_ptr(), b.len() as i32, 1) };
    order.cmp(&CSTR_EQUAL)
}

fn environment_block(variables: &[(OsString, OsString)]) -> io::Result<Vec<u16>> {
    let mut block = Vec::new();
    for (name, value) in variables {
        block.extend(terminated(OsString::from_iter([
            name,
            OsStr::new("="),
            value,
        ]))?);
    }
    // Two NULs end the block, even an empty one.
    block.extend([0, 0]);
    Ok(block)
}
