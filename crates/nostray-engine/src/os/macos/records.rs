//! The kernel's records, as xnu's `proc_info.h` and `proc_info_private.h` lay them out.
//! Fields that are not read are padding.

use std::mem::offset_of;

/// What `proc_pidinfo` or `proc_pidfdinfo` returns for one flavor.
///
/// # Safety
/// Every pattern of bits must be a valid value.
pub unsafe trait Record {
    const FLAVOR: i32;
}

/// Gives each record its flavor, and checks its size.
macro_rules! records {
    ($($record:ty: flavor $flavor:literal, $size:literal bytes;)*) => {$(
        // SAFETY: the records of this file hold nothing but integers.
        unsafe impl Record for $record {
            const FLAVOR: i32 = $flavor;
        }
        const _: () = assert!(size_of::<$record>() == $size);
    )*};
}

records! {
    libc::proc_bsdinfo: flavor 3, 136 bytes;
    libc::proc_taskinfo: flavor 4, 96 bytes;
    Region: flavor 8, 1272 bytes;
    Folders: flavor 9, 2352 bytes;
    ShortStatus: flavor 13, 64 bytes;
    UniqueIds: flavor 17, 56 bytes;
    StatusWithIds: flavor 18, 192 bytes;
    Coalitions: flavor 20, 40 bytes;

    OpenVnode: flavor 1, 176 bytes;
    OpenSocket: flavor 3, 792 bytes;
    OpenPipe: flavor 6, 184 bytes;
}

const _: () = {
    assert!(size_of::<libc::proc_fdinfo>() == 8);
    assert!(offset_of!(UniqueIds, first_parent_version) == 36);
    assert!(offset_of!(ShortStatus, flags) == 32);
    assert!(offset_of!(Vnode, device) == 116);
    assert!(offset_of!(OpenPipe, handle) == 160);
    assert!(offset_of!(OpenSocket, kind) == 256);
    assert!(offset_of!(OpenSocket, tcp_state) == 344);
};

/// `PROC_FLAG_INEXIT`, `PROC_FLAG_CONTROLT` and `PROC_FLAG_EXEC`.
pub const IS_EXITING: u32 = 0x4;
pub const HAS_TERMINAL: u32 = 0x80;
pub const HAS_RUN_EXEC: u32 = 0x4000;

/// `proc_uniqidentifierinfo`, which is private.
#[repr(C)]
pub struct UniqueIds {
    _executable: [u8; 16],
    pub serial: u64,
    pub parent_serial: u64,
    pub version: i32,
    pub first_parent_version: i32,
    _reserved: [u64; 2],
}

/// `proc_bsdinfowithuniqid`, which is private.
#[repr(C)]
pub struct StatusWithIds {
    pub status: libc::proc_bsdinfo,
    pub ids: UniqueIds,
}

/// `proc_bsdshortinfo`: all that is shown of another user's process.
#[repr(C)]
pub struct ShortStatus {
    _pid: u32,
    pub ppid: u32,
    _group: u32,
    pub state: u32,
    pub name: [u8; 16],
    pub flags: u32,
    _users: [u32; 7],
}

/// `proc_pidcoalitioninfo`, which is private.
#[repr(C)]
pub struct Coalitions {
    pub resource: u64,
    _others: [u64; 4],
}

/// `vnode_info`.
#[repr(C)]
pub struct Vnode {
    _file_system: u32,
    pub mode: u16,
    _links: u16,
    pub inode: u64,
    _stat: [u32; 25],
    pub device: u32,
    _rest: [u64; 4],
}

/// `vnode_info_path`.
#[repr(C)]
pub struct NamedVnode {
    pub vnode: Vnode,
    pub path: [u8; 1024],
}

/// `proc_regionwithpathinfo`.
#[repr(C)]
pub struct Region {
    _region: [u64; 12],
    pub file: NamedVnode,
}

/// `proc_vnodepathinfo`.
#[repr(C)]
pub struct Folders {
    pub current: NamedVnode,
    _root: NamedVnode,
}

/// `proc_fileinfo`.
#[repr(C)]
pub struct OpenFile {
    flags: u32,
    _rest: [u32; 5],
}

impl OpenFile {
    pub fn is_writable(&self) -> bool {
        const FWRITE: u32 = 2;
        self.flags & FWRITE != 0
    }
}

/// `vnode_fdinfo`.
#[repr(C)]
pub struct OpenVnode {
    _file: OpenFile,
    pub vnode: Vnode,
}

/// `pipe_fdinfo`. A handle names one end for as long as somebody holds it.
#[repr(C)]
pub struct OpenPipe {
    pub file: OpenFile,
    /// For either end, the size is what the pipe holds, and the block size is what it can hold.
    pub stat: libc::vinfo_stat,
    pub handle: u64,
    pub peer_handle: u64,
    _state: [u32; 2],
}

/// `socket_fdinfo`, with its union read as `tcp_sockinfo`, which begins with `in_sockinfo`.
#[repr(C)]
pub struct OpenSocket {
    _file: OpenFile,
    _stat: [u64; 17],
    pub handle: u64,
    _control_block: u64,
    _type: i32,
    protocol: i32,
    _state_and_buffers: [u32; 18],
    kind: i32,
    _reserved: u32,
    foreign_port: i32,
    local_port: i32,
    _addresses: [u32; 18],
    tcp_state: i32,
    _rest: [u32; 111],
}

impl OpenSocket {
    pub fn is_udp(&self) -> bool {
        self.protocol == libc::IPPROTO_UDP
    }

    /// The port of a listening TCP socket, or of a UDP socket that is bound but not connected.
    pub fn listening_port(&self) -> Option<u16> {
        const SOCKINFO_IN: i32 = 1;
        const SOCKINFO_TCP: i32 = 2;
        const TSI_S_LISTEN: i32 = 1;
        let listens = match self.kind {
            SOCKINFO_TCP => self.tcp_state == TSI_S_LISTEN,
            SOCKINFO_IN => self.protocol == libc::IPPROTO_UDP && self.foreign_port == 0,
            _ => false,
        };
        Some(u16::from_be(self.local_port as u16)).filter(|&port| listens && port != 0)
    }
}

/// The bytes before the first NUL.
pub fn terminated(field: &[u8]) -> &[u8] {
    field.split(|&byte| byte == 0).next().unwrap_or(field)
}
