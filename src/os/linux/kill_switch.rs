//! Makes Linux kill a process group when the host ends, even by `SIGKILL`.
//!
//! A parent-death signal would reach only the direct child. But a pipe can be set to signal a whole
//! group when one of its ends closes. The host holds both ends and never writes, so the signal is
//! sent when the host closes them, exits or calls `exec`.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::process::Pid;

use super::child::Command;
use super::descriptor::CloseOnFork;

const F_SETSIG: i32 = 10;
/// Where `access_log/groups.c` expects the reading end.
const DESCRIPTOR: i32 = 49;

/// Dropping the switch kills the group that it is armed for.
pub(super) struct KillSwitch([CloseOnFork; 2]);

impl KillSwitch {
    pub fn new() -> io::Result<Self> {
        CloseOnFork::pipe().map(|ends| Self(ends.into()))
    }

    /// Lets the access log's library arm the switch for each new group that the child creates.
    pub fn attach<'a>(&'a self, command: &mut Command<'a>) {
        command.descriptors.push((self.0[0].as_fd(), DESCRIPTOR));
    }

    pub fn arm(&self, group: Pid) {
        // Either end may be closed first. These calls fail only if the group has already ended.
        for end in self.0.iter().map(|end| end.as_raw_fd()) {
            // SAFETY: the descriptor is ours, and no command takes a pointer.
            unsafe {
                libc::fcntl(end, libc::F_SETOWN, -group.as_raw_pid());
                libc::fcntl(end, F_SETSIG, libc::SIGKILL);
                libc::fcntl(end, libc::F_SETFL, libc::O_ASYNC);
            }
        }
    }
}
