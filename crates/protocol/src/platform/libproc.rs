//! macOS's libproc, behind safe functions. It has no manual: the reference is `<sys/proc_info.h>`.
//!
//! Each call returns the bytes that it wrote, or 0 for any error, such as another user's process.
//! The types are declared here, and not taken from `libc`, so that `.ci/macos` can run this on Linux.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

const PROC_ALL_PIDS: u32 = 1;
const PROC_PIDLISTFDS: c_int = 1;
const PROC_PIDTBSDINFO: c_int = 3;
const PROC_PIDFDVNODEINFO: c_int = 1;
const PROX_FDTYPE_VNODE: u32 = 1;
const CTL_KERN: c_int = 1;
const KERN_PROCARGS2: c_int = 49;
/// macOS starts no process with more bytes of arguments and variables.
const ARG_MAX: usize = 1 << 20;
const SZOMB: u32 = 5;
/// The kernel's flag for a descriptor that can write. It is not `O_WRONLY`.
const FWRITE: u32 = 2;

#[cfg_attr(not(target_os = "macos"), link(name = "proc"))]
unsafe extern "C" {
    fn sysctl(
        name: *const c_int,
        length: u32,
        old: *mut c_void,
        old_size: *mut usize,
        new: *mut c_void,
        new_size: usize,
    ) -> c_int;
    fn proc_listpids(kind: u32, of: u32, buffer: *mut c_void, size: c_int) -> c_int;
    fn proc_pidinfo(pid: c_int, kind: c_int, arg: u64, buffer: *mut c_void, size: c_int) -> c_int;
    fn proc_pidfdinfo(
        pid: c_int,
        fd: c_int,
        kind: c_int,
        buffer: *mut c_void,
        size: c_int,
    ) -> c_int;
}

/// `struct proc_bsdinfo`.
#[derive(Default)]
#[repr(C)]
pub struct Process {
    _flags: u32,
    status: u32,
    _ids_and_names: [u32; 28],
    start_seconds: u64,
    start_microseconds: u64,
}

impl Process {
    pub fn is_zombie(&self) -> bool {
        self.status == SZOMB
    }

    /// In microseconds since 1970.
    pub fn start(&self) -> u64 {
        self.start_seconds * 1_000_000 + self.start_microseconds
    }
}

/// `struct proc_fdinfo`.
#[derive(Clone, Default)]
#[repr(C)]
struct Descriptor {
    number: c_int,
    kind: u32,
}

/// `struct vnode_fdinfo`: a `proc_fileinfo`, and from `device` on a `vnode_info`.
#[derive(Default)]
#[repr(C)]
pub struct OpenFile {
    flags: u32,
    _status_offset_and_type: [u32; 5],
    pub device: u32,
    _mode_and_links: [u16; 2],
    pub inode: u64,
    _rest_of_stat: [u64; 17],
}

impl OpenFile {
    pub fn is_for_writing(&self) -> bool {
        self.flags & FWRITE != 0
    }
}

// A build for macOS fails if these differ from what `libc` knows of the header.
#[cfg(target_os = "macos")]
const _: () = {
    use std::mem::offset_of;
    assert!(PROC_PIDLISTFDS == libc::PROC_PIDLISTFDS);
    assert!(PROC_PIDTBSDINFO == libc::PROC_PIDTBSDINFO);
    assert!(PROX_FDTYPE_VNODE == libc::PROX_FDTYPE_VNODE as u32);
    assert!(CTL_KERN == libc::CTL_KERN && KERN_PROCARGS2 == libc::KERN_PROCARGS2);
    assert!(SZOMB == libc::SZOMB);
    assert!(size_of::<Process>() == size_of::<libc::proc_bsdinfo>());
    assert!(offset_of!(Process, status) == offset_of!(libc::proc_bsdinfo, pbi_status));
    assert!(offset_of!(Process, start_seconds) == offset_of!(libc::proc_bsdinfo, pbi_start_tvsec));
    assert!(size_of::<Descriptor>() == size_of::<libc::proc_fdinfo>());
    let vnode = offset_of!(OpenFile, device);
    assert!(size_of::<OpenFile>() == vnode + size_of::<libc::vnode_info>());
    assert!(offset_of!(OpenFile, inode) == vnode + offset_of!(libc::vinfo_stat, vst_ino));
};

/// Empty if they cannot be listed.
pub fn pids() -> Vec<c_int> {
    // SAFETY: `read_list` passes a null pointer, or a buffer of that size.
    read_list(|buffer, size| unsafe { proc_listpids(PROC_ALL_PIDS, 0, buffer, size) })
}

pub fn process(pid: c_int) -> Option<Process> {
    // SAFETY: `read_one` passes a buffer of that size, and any bytes are a valid `Process`.
    read_one(|buffer, size| unsafe { proc_pidinfo(pid, PROC_PIDTBSDINFO, 0, buffer, size) })
}

/// The process's arguments and variables, as the kernel keeps them. This call is `sysctl`'s, and returns 0 if it works.
pub fn raw_arguments(pid: c_int) -> Option<Vec<u8>> {
    let name = [CTL_KERN, KERN_PROCARGS2, pid];
    let (mut raw, mut size) = (vec![0; ARG_MAX], ARG_MAX);
    // SAFETY: the name has three numbers, the buffer has `size` bytes, and nothing is set.
    let status = unsafe {
        sysctl(
            name.as_ptr(),
            3,
            raw.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        )
    };
    raw.truncate(size);
    (status == 0).then_some(raw)
}

/// The files that the process has open, without its sockets and pipes.
pub fn open_files(pid: c_int) -> Vec<OpenFile> {
    // SAFETY: as in `pids`, and any bytes are a valid `Descriptor`.
    let descriptors: Vec<Descriptor> =
        read_list(|buffer, size| unsafe { proc_pidinfo(pid, PROC_PIDLISTFDS, 0, buffer, size) });
    let mut files = Vec::new();
    for Descriptor { number, kind } in descriptors {
        if kind == PROX_FDTYPE_VNODE {
            // SAFETY: as in `process`.
            files.extend(read_one::<OpenFile>(|buffer, size| unsafe {
                proc_pidfdinfo(pid, number, PROC_PIDFDVNODEINFO, buffer, size)
            }));
        }
    }
    files
}

fn read_one<T: Default>(call: impl Fn(*mut c_void, c_int) -> c_int) -> Option<T> {
    let mut value = T::default();
    let size = size_of::<T>() as c_int;
    (call((&raw mut value).cast(), size) == size).then_some(value)
}

/// With no buffer, a call gives the size that it needs, with room for the list to grow meanwhile.
fn read_list<T: Clone + Default>(call: impl Fn(*mut c_void, c_int) -> c_int) -> Vec<T> {
    let items_in = |bytes: c_int| usize::try_from(bytes).unwrap_or(0) / size_of::<T>();
    let mut list = vec![T::default(); items_in(call(null_mut(), 0))];
    if !list.is_empty() {
        let size = size_of_val(&list[..]) as c_int;
        let written = call(list.as_mut_ptr().cast(), size);
        list.truncate(items_in(written));
    }
    list
}
