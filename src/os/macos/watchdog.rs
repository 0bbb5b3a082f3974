//! A process group that is killed when the host ends, even by `SIGKILL`.
//!
//! macOS has no parent-death signal, and a pipe can raise only `SIGIO`, which is ignored by default.
//! So the group's leader is a shell that reads from a pipe. The host holds the other end and never
//! writes, so the read returns when the host closes that end, exits or calls `exec`.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use super::child::{Child, Command};
use crate::os::unix::descriptor::CloseOnFork;

/// Both commands are built into the shell. Process 0 is the shell's own group.
const SCRIPT: &str = "read line; kill -s KILL 0";

/// Dropping it kills the group.
pub struct Watchdog {
    pipe: Option<CloseOnFork>,
    leader: Child,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let (reader, writer) = CloseOnFork::pipe()?;
        let args = ["-c", SCRIPT].map(Into::into);
        let mut command = Command::new(Path::new("/bin/sh"), &args, [reader.as_fd(); 3]);
        // Variables such as SHELLOPTS and TMOUT change what the shell does.
        command.variables.clear();
        Ok(Self { pipe: Some(writer), leader: command.spawn()? })
    }

    /// Makes the process that `command` starts join the group. Drop that process before this.
    pub fn attach(&self, command: &mut Command<'_>) {
        command.group = self.leader.id();
    }

    /// Makes the shell kill the group. That works even if the host has since given up the
    /// privileges to send the signal itself.
    pub fn trigger(&mut self) {
        self.pipe = None;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn closing_the_pipe_kills_a_member_and_its_children() {
        let (mut watchdog, (mut reader, writer)) =
            (Watchdog::start().unwrap(), io::pipe().unwrap());
        let args = ["-c", "sleep 600 & echo started; wait"].map(Into::into);
        let mut command = Command::new(Path::new("/bin/sh"), &args, [writer.as_fd(); 3]);
        watchdog.attach(&mut command);
        let mut member = command.spawn().unwrap();
        drop(writer);
        reader.read_exact(&mut [0; 8]).unwrap();
        assert_eq!(member.try_wait(), None);
        watchdog.trigger();
        // The pipe ends only when `sleep` has ended too.
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    }
}
