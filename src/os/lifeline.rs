//! Has Linux kill a process group when the host ends, even by `SIGKILL`.
//!
//! A parent-death signal would reach one child, and not the children of that. But when one end of a
//! pipe closes, the other can send any signal to a whole group. The host holds both ends and never
//! writes, so the signal is sent when it closes them, exits or becomes another program.

use std::io;
use std::os::fd::{BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::Pid;

use super::file;

const F_SETSIG: i32 = 10;
/// Where `accesses/groups.c` expects the reading end, to attach the groups that a child makes.
pub(super) const DESCRIPTOR: i32 = 49;

/// Both descriptors of each lifeline, or 0. A fork of the host closes them, as its copies would
/// keep the pipes open. There is one for each compiler that is running.
static OPEN: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];

/// Dropping it kills the group that it is attached to.
pub(super) struct Lifeline {
    ends: [RawFd; 2],
    slot: &'static AtomicU64,
}

impl Lifeline {
    pub fn new() -> io::Result<Self> {
        static CLOSED_ON_FORK: AtomicBool = AtomicBool::new(false);
        if !CLOSED_ON_FORK.swap(true, Ordering::Relaxed) {
            // SAFETY: the handler is async-signal-safe, and the library is never unmapped.
            unsafe { libc::pthread_atfork(None, None, Some(close_all)) };
        }
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let ends = [file::raise(reader, 3)?, file::raise(writer, 3)?].map(IntoRawFd::into_raw_fd);
        let both = (ends[0] as u64) << 32 | ends[1] as u64;
        let claim = |slot: &&AtomicU64| {
            slot.compare_exchange(0, both, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        };
        let Some(slot) = OPEN.iter().find(claim) else {
            close(both);
            return Err(rustix::io::Errno::AGAIN.into());
        };
        Ok(Self { ends, slot })
    }

    /// What the child may have as its [`DESCRIPTOR`].
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        // SAFETY: it is open until `self` is dropped.
        unsafe { BorrowedFd::borrow_raw(self.ends[0]) }.try_clone_to_owned()
    }

    pub fn attach(&self, group: Pid) {
        // Either end may be closed first. These calls fail only if the group has ended already.
        for end in self.ends {
            // SAFETY: the descriptor is ours, and no command takes a pointer.
            unsafe {
                libc::fcntl(end, libc::F_SETOWN, -group.as_raw_pid());
                libc::fcntl(end, F_SETSIG, libc::SIGKILL);
                libc::fcntl(end, libc::F_SETFL, libc::O_ASYNC);
            }
        }
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        close(self.slot.swap(0, Ordering::Relaxed));
    }
}

fn close(both: u64) {
    if both != 0 {
        for end in [(both >> 32) as RawFd, both as RawFd] {
            // SAFETY: the caller has taken the descriptors out of their slot, so owns them.
            unsafe { libc::close(end) };
        }
    }
}

extern "C" fn close_all() {
    for slot in OPEN.iter().filter(|slot| slot.load(Ordering::Relaxed) != 0) {
        close(slot.swap(0, Ordering::Relaxed));
    }
}
