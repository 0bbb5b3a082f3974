//! A long-lived child that runs a program carried inside the library, and answers requests.
//!
//! The program is executed from an in-memory file. Its standard input is a socket, which unlike a
//! pipe can be written without the risk of `SIGPIPE`. It replies on the same socket, with a 64-bit
//! length and then the bytes. What it prints is collected as a log.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType, send, socketpair};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::WaitOptions;

use super::file;
use super::process::{Child, Exit, MAX_LOG};

const PROGRAM_PATH: &str = "/proc/self/fd/3";
const LENGTH: usize = size_of::<u64>();
/// How often to look whether the process has ended. Its descriptors need not show that, as a fork
/// of the host may hold copies.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// A running program, which is killed and reaped on drop.
pub struct Resident {
    child: Child,
    socket: File,
    log: File,
}

/// What came of a request.
pub struct Answer {
    /// Without a reply, the process is of no more use.
    pub reply: Result<Vec<u8>, Exit>,
    /// The start of what it has printed since the last answer.
    pub log: String,
}

impl Resident {
    /// Runs the executable whose bytes are `program`.
    pub fn start(label: &CStr, program: &[u8], args: &[OsString]) -> io::Result<Self> {
        let image = file::executable_in_memory(label, program)?;
        let (socket, theirs) =
            socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        let (log, printed) = pipe_with(PipeFlags::CLOEXEC)?;
        let (socket, log) = (ours(socket)?, ours(log)?);
        ioctl_fionbio(&socket, true)?;
        ioctl_fionbio(&log, true)?;
        let inherited = [theirs, printed.try_clone()?, printed, image.into()];
        Ok(Self { child: Child::spawn(PROGRAM_PATH.as_ref(), args, inherited)?, socket, log })
    }

    /// Sends the parts of `request`, and waits up to `limit` for the reply.
    pub fn ask(&mut self, request: &[&[u8]], limit: Duration) -> io::Result<Answer> {
        let started = Instant::now();
        let mut unsent: Vec<_> = request.iter().rev().copied().collect();
        let (mut reply, mut log) = (Vec::new(), Vec::new());
        let reply = loop {
            let exit = self.child.reap(WaitOptions::NOHANG);
            self.send(&mut unsent)?;
            let connected = receive(&self.socket, &mut reply)?;
            // Read last, so that it has all that was printed before the reply or the exit.
            receive(&self.log, &mut log)?;
            log.truncate(MAX_LOG);
            let length = reply.first_chunk().map(|&length| u64::from_le_bytes(length));
            if length.is_some_and(|length| length == (reply.len() - LENGTH) as u64) {
                break Ok(reply.split_off(LENGTH));
            } else if let Some(exit) = exit {
                break Err(exit);
            } else if started.elapsed() > limit {
                break Err(Exit::TimedOut(limit));
            } else if connected {
                self.wait(!unsent.is_empty())?;
            } else {
                // It has hung up, and so is about to end.
                std::thread::sleep(Duration::from_micros(200));
            }
        };
        Ok(Answer { reply, log: String::from_utf8_lossy(&log).trim_end().into() })
    }

    /// Sends what the socket has room for, from the last of `parts`.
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

    fn wait(&self, sending: bool) -> io::Result<()> {
        let events = if sending { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN };
        let mut watched =
            [PollFd::new(&self.socket, events), PollFd::new(&self.log, PollFlags::IN)];
        match poll(&mut watched, Some(&PATIENCE)) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(other) => Err(other.into()),
        }
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        // If the host has reaped it, its id may be another's by now, and must not be signalled.
        self.child.reap(WaitOptions::NOHANG);
    }
}

/// A descriptor to keep, which a host that has closed its standard ones will not print into.
fn ours(fd: OwnedFd) -> io::Result<File> {
    file::raise(fd, 3).map(File::from)
}

/// Appends some of what has arrived. Returns whether more may come.
fn receive(from: &File, bytes: &mut Vec<u8>) -> io::Result<bool> {
    const MOST: usize = 1 << 20;
    match from.take(MOST as u64).read_to_end(bytes) {
        Ok(size) => Ok(size == MOST),
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::ConnectionReset => Ok(false),
        Err(cause) => Err(cause),
    }
}
