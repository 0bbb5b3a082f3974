//! Starts and reaps child processes.
//!
//! `std::process::Command` can pass extra descriptors only after a `fork`, whose cost grows with
//! the host's size, so this calls `posix_spawn` directly. Each child leads its own process group
//! or joins another child's, and starts with default signal handling.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::{io, ptr};

use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};

use crate::os::outcome::{Cause, Exit, Fault};

/// On macOS, a child gets only the descriptors that the file actions name. That system cannot
/// create a pipe with close-on-exec set, so a child could otherwise inherit another thread's.
#[cfg(target_os = "macos")]
const SYSTEM_FLAGS: i32 = libc::POSIX_SPAWN_CLOEXEC_DEFAULT;
#[cfg(target_os = "linux")]
const SYSTEM_FLAGS: i32 = 0;

/// The environment variables that a child is given.
pub fn environment() -> Vec<(OsString, OsString)> {
    // The library parses compilers' messages, so they must not be translated.
    let variables = std::env::vars_os().filter(|(name, _)| name != "LANGUAGE");
    variables.chain([("LANGUAGE".into(), "C".into())]).collect()
}

/// Decodes the status that `waitpid` gives for a process that has ended.
pub fn exit_from_status(status: u32) -> Exit {
    let status = status as i32;
    if libc::WIFEXITED(status) {
        return Exit::Code(libc::WEXITSTATUS(status));
    }
    let number = libc::WTERMSIG(status);
    let fault = match number {
        libc::SIGSEGV => Some(Fault::BadAddress),
        libc::SIGBUS => Some(Fault::MisalignedAddress),
        libc::SIGILL | libc::SIGTRAP => Some(Fault::BadInstruction),
        _ => None,
    };
    Exit::Killed(Cause { kind: "signal", number, fault })
}

pub struct Command<'a> {
    program: &'a Path,
    args: &'a [OsString],
    pub variables: Vec<(OsString, OsString)>,
    /// Each descriptor to pass, and the number that it has in the child.
    pub descriptors: Vec<(BorrowedFd<'a>, RawFd)>,
    /// Descriptors of the host that the child must not inherit.
    pub to_close: Vec<RawFd>,
    /// The process group to join, whose leader is not reaped before this child.
    pub group: Option<Pid>,
}

impl<'a> Command<'a> {
    /// The child gets `descriptors` as its 0, 1, 2 and so on.
    pub fn new(
        program: &'a Path,
        args: &'a [OsString],
        descriptors: impl IntoIterator<Item = BorrowedFd<'a>>,
    ) -> Self {
        let descriptors = descriptors.into_iter().zip(0..).collect();
        Self {
            program,
            args,
            variables: environment(),
            descriptors,
            to_close: Vec::new(),
            group: None,
        }
    }

    pub fn spawn(self) -> io::Result<Child> {
        let argv = CArray::new([self.program.into()].into_iter().chain(self.args.iter().cloned()))?;
        let assignment = |(name, value)| [name, value].join(OsStr::new("="));
        let envp = CArray::new(self.variables.into_iter().map(assignment))?;

        // Copy the descriptors above all target numbers, so that placing one overwrites no other.
        let free = self.descriptors.iter().map(|&(_, number)| number + 1).max().unwrap_or(0);
        let copy =
            |&(fd, number): &(BorrowedFd<'_>, _)| Ok((fcntl_dupfd_cloexec(fd, free)?, number));
        let copies: Vec<_> = self.descriptors.iter().map(copy).collect::<io::Result<_>>()?;
        let is_target = |fd: &RawFd| copies.iter().any(|(_, number)| number == fd);

        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
        let mut signals = MaybeUninit::uninit();
        let mut pid = 0;
        let flags = SYSTEM_FLAGS
            | libc::POSIX_SPAWN_SETPGROUP
            | libc::POSIX_SPAWN_SETSIGDEF
            | libc::POSIX_SPAWN_SETSIGMASK;
        // SAFETY: each structure is initialised before use and destroyed after, and both arrays
        // end in a null pointer.
        let status = unsafe {
            libc::posix_spawn_file_actions_init(actions);
            libc::posix_spawnattr_init(attributes);
            libc::sigemptyset(signals.as_mut_ptr());
            libc::posix_spawnattr_setsigmask(attributes, signals.as_ptr());
            libc::sigfillset(signals.as_mut_ptr());
            libc::posix_spawnattr_setsigdefault(attributes, signals.as_ptr());
            libc::posix_spawnattr_setpgroup(attributes, Pid::as_raw(self.group));
            libc::posix_spawnattr_setflags(attributes, flags as libc::c_short);
            let placed = copies.iter().map(|(fd, number)| {
                libc::posix_spawn_file_actions_adddup2(actions, fd.as_raw_fd(), *number)
            });
            let failure = placed.max();
            for fd in self.to_close.into_iter().filter(|fd| !is_target(fd)) {
                libc::posix_spawn_file_actions_addclose(actions, fd);
            }
            let status = match failure {
                None | Some(0) => libc::posix_spawn(
                    &mut pid,
                    argv.pointers[0],
                    actions,
                    attributes,
                    argv.pointers.as_ptr(),
                    envp.pointers.as_ptr(),
                ),
                Some(failure) => failure,
            };
            libc::posix_spawnattr_destroy(attributes);
            libc::posix_spawn_file_actions_destroy(actions);
            status
        };
        if status == 0 {
            Ok(Child { id: Pid::from_raw(pid), group: self.group })
        } else {
            Err(io::Error::from_raw_os_error(status))
        }
    }
}

/// A running process. Dropping it before it has ended kills its whole group.
pub struct Child {
    id: Option<Pid>,
    /// The group that the process joined, if it does not lead its own.
    group: Option<Pid>,
}

impl Child {
    /// The process's id, until it is reaped.
    pub fn id(&self) -> Option<Pid> {
        self.id
    }

    /// Reaps the process if it has ended.
    pub fn try_wait(&mut self) -> Option<Exit> {
        let Some(id) = self.id else { return Some(Exit::Unknown) };
        let exit = match retry_on_intr(|| waitpid(Some(id), WaitOptions::NOHANG)) {
            Ok(None) => return None,
            Ok(Some((_, status))) => exit_from_status(status.as_raw() as u32),
            Err(_) => Exit::Unknown,
        };
        self.id = None;
        if exit.failed() {
            // Kill its orphaned children. The group's id cannot be reused while any of them lives.
            let _ = kill_process_group(self.group.unwrap_or(id), Signal::KILL);
        }
        Some(exit)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // If the host has reaped the process, its id may have been reused and must not be
        // signalled.
        self.try_wait();
        if let Some(id) = self.id {
            let _ = kill_process_group(self.group.unwrap_or(id), Signal::KILL);
            let _ = retry_on_intr(|| waitpid(Some(id), WaitOptions::empty()));
        }
    }
}

/// A null-terminated array of C strings, such as `argv`.
struct CArray {
    _strings: Vec<CString>,
    pointers: Vec<*mut c_char>,
}

impl CArray {
    fn new(words: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let strings =
            words.map(|word| CString::new(word.into_vec())).collect::<Result<Vec<_>, _>>()?;
        let pointers =
            strings.iter().map(|word| word.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect();
        Ok(Self { _strings: strings, pointers })
    }
}
