//! A long-lived child process that runs a program embedded in the library, and answers requests.
//!
//! The helper's standard input is a socket, which unlike a pipe can be written without the risk of
//! `SIGPIPE`. A reply comes on the same socket, as a 64-bit length and then the bytes. What the
//! helper prints is collected as a log. `helper/` has the C that all such programs share.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{
    AddressFamily, SendFlags, Shutdown, SocketFlags, SocketType, send, shutdown, socketpair,
    sockopt,
};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Signal, kill_process};

use super::access_log::AccessLog;
use super::child::{Child, Command};
use super::descriptor::above_standard;
use super::file;
use super::process::{POLL_INTERVAL, wait_until_ready};
use crate::os::cancel;
use crate::os::outcome::{Answer, Exit, MAX_LOG};

/// The helper's program is the last of its four descriptors.
const PROGRAM_PATH: &str = "/proc/self/fd/3";
const DESCRIPTORS: usize = 4;
const LENGTH: usize = size_of::<u64>();
/// How long a helper may take to end its own children before it is killed.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// How often to poll a helper that is about to exit.
const EXIT_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Dropping it ends and reaps the process.
pub struct HelperProcess {
    child: Child,
    socket: File,
    log: File,
    access_log: Option<AccessLog>,
}

impl HelperProcess {
    /// What [`start`](Self::start) needs of the system, for error messages.
    pub const REQUIREMENTS: &str = "/proc, and permission to execute an in-memory file";

    /// Runs the executable whose bytes are `program`.
    pub fn start(label: &CStr, program: &[u8], args: &[OsString]) -> io::Result<Self> {
        let (path, image) = (Path::new(PROGRAM_PATH), file::executable_in_memory(label, program)?);
        let (socket, helper_socket) =
            socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        // The helper checks who sent each request.
        sockopt::set_socket_passcred(&helper_socket, true)?;
        let (log, log_writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let (socket, log) = (above_standard(socket)?, above_standard(log)?);
        ioctl_fionbio(&socket, true)?;
        ioctl_fionbio(&log, true)?;
        let descriptors: [_; DESCRIPTORS] =
            [helper_socket.as_fd(), log_writer.as_fd(), log_writer.as_fd(), image.as_fd()];
        let access_log = AccessLog::new(path).ok();
        let mut command = Command::new(path, args, descriptors);
        if let Some(access_log) = &access_log {
            access_log.attach(&mut command);
        }
        Ok(Self { child: command.spawn()?, socket, log, access_log })
    }

    /// Sends the parts of `request`, and waits up to `limit` for the reply.
    pub fn ask(&mut self, request: &[&[u8]], limit: Duration) -> io::Result<Answer> {
        let started = Instant::now();
        let mut unsent: Vec<_> = request.iter().rev().copied().collect();
        let (mut reply, mut log) = (Vec::new(), Vec::new());
        let reply = loop {
            cancel::check()?;
            // The socket need not show an exit, since a fork of the host may hold the other end.
            let exit = self.child.try_wait();
            self.send(&mut unsent)?;
            let is_connected = receive(&self.socket, &mut reply)?;
            // The log is read last, so that it has all that was printed before the reply or exit.
            receive(&self.log, &mut log)?;
            log.truncate(MAX_LOG);
            let length = reply.first_chunk().map(|&length| u64::from_le_bytes(length));
            if length.is_some_and(|length| length == (reply.len() - LENGTH) as u64) {
                break Ok(reply.split_off(LENGTH));
            } else if let Some(exit) = exit {
                break Err(exit);
            } else if started.elapsed() > limit {
                break Err(Exit::TimedOut(limit));
            } else if is_connected {
                let mut events = PollFlags::IN;
                events.set(PollFlags::OUT, !unsent.is_empty());
                let mut watched =
                    [PollFd::new(&self.socket, events), PollFd::new(&self.log, PollFlags::IN)];
                wait_until_ready(&mut watched, POLL_INTERVAL)?;
            } else {
                std::thread::sleep(EXIT_POLL_INTERVAL);
            }
        };
        let access_log = self.access_log.as_mut().filter(|_| reply.is_ok());
        let accesses = access_log.and_then(|log| log.take(DESCRIPTORS));
        Ok(Answer { reply, log: String::from_utf8_lossy(&log).trim_end().into(), accesses })
    }

    /// Sends as much as the socket has room for. `parts` is in reverse order.
    fn send(&self, parts: &mut Vec<&[u8]>) -> io::Result<()> {
        while let Some(part) = parts.last_mut() {
            match send(&self.socket, part, SendFlags::NOSIGNAL) {
                Ok(sent) if sent < part.len() => *part = &part[sent..],
                Ok(_) => parts.truncate(parts.len() - 1),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(Errno::PIPE | Errno::CONNRESET) => parts.clear(),
                Err(other) => return Err(other.into()),
            }
        }
        Ok(())
    }
}

impl Drop for HelperProcess {
    fn drop(&mut self) {
        // If the host has reaped the helper, its id may have been reused and must not be signalled.
        self.child.try_wait();
        let Some(id) = self.child.id() else { return };
        // SIGKILL would orphan the helper's children, and not every container reaps orphans. A host
        // that has given up its privileges cannot send a signal, but can still close the socket.
        if kill_process(id, Signal::TERM).and_then(|()| kill_process(id, Signal::CONT)).is_err() {
            let _ = shutdown(&self.socket, Shutdown::Both);
        }
        let signalled = Instant::now();
        while self.child.try_wait().is_none() && signalled.elapsed() < GRACE_PERIOD {
            std::thread::sleep(EXIT_POLL_INTERVAL);
        }
    }
}

/// Appends some of what has arrived to `bytes`. Returns whether the other end is still open.
fn receive(from: &File, bytes: &mut Vec<u8>) -> io::Result<bool> {
    const CHUNK: usize = 1 << 20;
    match from.take(CHUNK as u64).read_to_end(bytes) {
        Ok(size) => Ok(size == CHUNK),
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::ConnectionReset => Ok(false),
        Err(cause) => Err(cause),
    }
}
