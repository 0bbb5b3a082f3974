//! Restricts the calling thread and its children: failing system calls, small file systems, lower
//! limits and fewer privileges. Nothing here can be undone, so only sandboxed tests may use it. A
//! function that returns `false` has reported a skip.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::ptr::null;

use libc::{c_long, c_ulong, sock_filter};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::sandbox::{output_of, skip, text};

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

/// Installs a seccomp filter that takes `action` on a system call whenever its argument `index` has
/// all of `bits`. Returns the result of `seccomp`.
fn filter(call: c_long, index: u32, bits: i32, action: u32, flags: c_ulong) -> c_long {
    use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET};
    let step = |code: u32, k: u32, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let argument = std::mem::offset_of!(libc::seccomp_data, args) as u32 + 8 * index;
    let mut steps = [
        step(BPF_LD | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, call as u32, 4),
        step(BPF_LD | BPF_ABS, argument, 0),
        step(BPF_ALU | BPF_AND, bits as u32, 0),
        step(BPF_JMP | BPF_JEQ, bits as u32, 1),
        step(BPF_RET, action, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter outlives the call, which copies it.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter)
    }
}

fn fail_if(call: c_long, index: u32, bits: i32, errno: i32) -> bool {
    let action = libc::SECCOMP_RET_ERRNO | errno as u32;
    or_skip(filter(call, index, bits, action, 0) == 0, "install a seccomp filter")
}

/// Fails a system call with `EPERM` whenever its third argument has all of `bits`.
pub fn deny(call: c_long, bits: i32) -> bool {
    fail_if(call, 2, bits, libc::EPERM)
}

/// Fails every use of a system call.
pub fn fail(call: c_long, errno: i32) -> bool {
    fail_if(call, 0, 0, errno)
}

/// Fails every request for `O_DIRECT`, as a file system that lacks it does.
pub fn refuse_direct_opens() -> bool {
    let calls = [
        (libc::SYS_openat, 2),
        (libc::SYS_fcntl, 2),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, 1),
    ];
    calls.into_iter().all(|(call, flags)| fail_if(call, flags, libc::O_DIRECT, libc::EINVAL))
}

/// Intercepts `call`, which is `pread64` or `pwrite64`. `limit` gets the requested offset and
/// length, and returns the length to transfer or an error number.
pub fn intercept_transfers(
    call: c_long,
    mut limit: impl FnMut(u64, u64) -> Result<u64, i32> + Send + 'static,
) -> bool {
    let (sender, receiver) = std::sync::mpsc::channel();
    // The thread starts before the filter is installed, so that its own calls are not intercepted.
    std::thread::spawn(move || {
        let Ok(listener) = receiver.recv() else { return };
        loop {
            // SAFETY: the request is plain data. Its pointer is one of this process, whose owner
            // is blocked in the same call, of at least this length, until the reply.
            unsafe {
                let mut request: libc::seccomp_notif = std::mem::zeroed();
                if libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) != 0 {
                    continue;
                }
                let [file, memory, asked, offset, ..] = request.data.args;
                let moved = limit(offset, asked).and_then(|length| {
                    match libc::syscall(call, file, memory, length.min(asked), offset) {
                        -1 => Err(*libc::__errno_location()),
                        moved => Ok(moved),
                    }
                });
                let (val, error) = moved.map_or_else(|errno| (0, -errno), |moved| (moved, 0));
                let reply = libc::seccomp_notif_resp { id: request.id, val, error, flags: 0 };
                libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &reply);
            }
        }
    });
    let (action, flags) = (libc::SECCOMP_RET_USER_NOTIF, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    let listener = filter(call, 0, 0, action, flags) as i32;
    or_skip(listener >= 0, "listen to system calls") && sender.send(listener).is_ok()
}

/// Creates a loop device over `file`. The device is detached when its last descriptor closes.
pub fn loop_device(file: &str, sector_size: usize) -> Option<(String, File)> {
    // Only one losetup may run at a time. Otherwise the device can end up with the wrong block
    // size.
    let _turn = File::open("/dev/loop-control").inspect(|control| control.lock().unwrap());
    let losetup = || Command::new("/sbin/losetup");
    let attach = ["--find", "--show", "--sector-size", &sector_size.to_string(), file];
    match losetup().args(attach).output() {
        Ok(output) if output.status.success() => {
            let path = text(&output.stdout).trim().to_owned();
            let held = File::open(&path).unwrap();
            // A device in use is only marked, to be detached at its last close.
            output_of(losetup().args(["--detach", &path]));
            Some((path, held))
        }
        failure => {
            skip(&format!("cannot set up a loop device: {failure:?}"));
            None
        }
    }
}

/// Runs `body` as `nobody`, with no privileges, and with the working folder open to all.
pub fn as_another_user(body: impl FnOnce()) -> bool {
    std::fs::set_permissions(".", PermissionsExt::from_mode(0o777)).unwrap();
    // SAFETY: it takes no pointer.
    let become_user = |user| unsafe { libc::seteuid(user) } == 0;
    let changed = or_skip(become_user(65534), "become another user");
    if changed {
        body();
        assert!(become_user(0));
    }
    changed
}

/// Lets no more than `bytes` be locked in memory, even by root.
pub fn limit_locked_memory(bytes: u64) {
    drop_capabilities(CapabilitySet::IPC_LOCK);
    limit(Resource::Memlock, bytes);
}

fn drop_capabilities(privileges: CapabilitySet) {
    let mut sets = capabilities(None).unwrap();
    sets.effective -= privileges;
    set_capabilities(None, sets).unwrap();
}

fn limit(resource: Resource, value: u64) {
    setrlimit(resource, Rlimit { current: Some(value), ..getrlimit(resource) }).unwrap();
}

/// Makes the kernel refuse execute permission for any mapping that is, or ever was, writable.
pub fn refuse_gaining_execute() -> bool {
    let mode = u64::from(libc::PR_MDWE_REFUSE_EXEC_GAIN);
    // SAFETY: it takes no pointer.
    or_skip(unsafe { libc::prctl(libc::PR_SET_MDWE, mode, 0_u64, 0_u64, 0_u64) } == 0, "set MDWE")
}

/// Makes file permissions apply even to root.
pub fn obey_permissions() {
    drop_capabilities(CapabilitySet::DAC_OVERRIDE | CapabilitySet::DAC_READ_SEARCH);
}

/// Makes a write past `bytes` of any file raise `SIGXFSZ`, which is fatal.
pub fn limit_file_size(bytes: u64) {
    limit(Resource::Fsize, bytes);
}

pub fn make_fifo(path: impl AsRef<std::path::Path>) {
    rustix::fs::mkfifoat(rustix::fs::CWD, path.as_ref(), 0o600.into()).unwrap();
}
