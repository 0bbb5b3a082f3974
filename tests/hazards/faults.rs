//! Makes the system hostile to the calling thread and to what it starts. Nothing here can be
//! undone, so it is for sandboxed tests. A function that returns `false` has reported a skip.

use std::ffi::{CStr, CString};
use std::ptr::null;

use libc::{c_long, c_ulong, sock_filter};

use crate::sandbox::skip;

fn or_skip(succeeded: bool, what: &str) -> bool {
    if !succeeded {
        skip(&format!("cannot {what}: {}", std::io::Error::last_os_error()));
    }
    succeeded
}

/// Mounts an empty file system, which only this thread and its children see.
pub fn mount_tmpfs(path: &str, flags: c_ulong, options: &CStr) -> bool {
    std::fs::create_dir_all(path).unwrap();
    let (path, tmpfs) = (CString::new(path).unwrap(), c"tmpfs".as_ptr());
    let private = libc::MS_REC | libc::MS_PRIVATE;
    // SAFETY: every pointer is null or a C string.
    let mounted = unsafe {
        libc::unshare(libc::CLONE_NEWNS) == 0
            && libc::mount(null(), c"/".as_ptr(), null(), private, null()) == 0
            && libc::mount(tmpfs, path.as_ptr(), tmpfs, flags, options.as_ptr().cast()) == 0
    };
    or_skip(mounted, "mount a file system")
}

/// Fails a system call with `EPERM` whenever its third argument has all of `bits`.
pub fn deny(call: c_long, bits: i32) -> bool {
    use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET};
    let step = |code: u32, k: u32, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let third_argument = std::mem::offset_of!(libc::seccomp_data, args) as u32 + 16;
    let mut steps = [
        step(BPF_LD | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, call as u32, 4),
        step(BPF_LD | BPF_ABS, third_argument, 0),
        step(BPF_ALU | BPF_AND, bits as u32, 0),
        step(BPF_JMP | BPF_JEQ, bits as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter outlives the call, which copies it.
    let installed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as u64, &filter) == 0
    };
    or_skip(installed, "install a seccomp filter")
}

/// Has the kernel refuse any mapping that is, or ever was, writable to be executable.
pub fn refuse_gaining_execute() -> bool {
    let mode = u64::from(libc::PR_MDWE_REFUSE_EXEC_GAIN);
    // SAFETY: it takes no pointer.
    or_skip(unsafe { libc::prctl(libc::PR_SET_MDWE, mode, 0_u64, 0_u64, 0_u64) } == 0, "set MDWE")
}

/// Makes file permissions count, even for root.
pub fn obey_permissions() {
    use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
    let mut sets = capabilities(None).unwrap();
    sets.effective -= CapabilitySet::DAC_OVERRIDE | CapabilitySet::DAC_READ_SEARCH;
    set_capabilities(None, sets).unwrap();
}

/// Makes a write past `bytes` of any file raise `SIGXFSZ`, which is fatal.
pub fn limit_file_size(bytes: u64) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = Rlimit { current: Some(bytes), ..getrlimit(Resource::Fsize) };
    setrlimit(Resource::Fsize, limit).unwrap();
}

pub fn make_fifo(path: impl AsRef<std::path::Path>) {
    rustix::fs::mkfifoat(rustix::fs::CWD, path.as_ref(), 0o600.into()).unwrap();
}
