//! The host's connection to a helper process.
//!
//! The helper's standard input is a socket, which unlike a pipe can be written without the risk of
//! `SIGPIPE`. A reply comes on the same socket, as a 64-bit length and then the bytes. What the
//! helper prints is collected as a log.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{SendFlags, Shutdown, send, shutdown};
use rustix::process::{Signal, kill_process};

use super::child::Child;
use super::process::{POLL_INTERVAL, wait_until_ready};
use crate::os::cancel;
use crate::os::outcome::{Answer, Exit, MAX_LOG};

#[cfg(target_os = "linux")]
const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
/// On macOS, an option of the socket prevents the signal.
#[cfg(target_os = "macos")]
const SEND_FLAGS: SendFlags = SendFlags::empty();
const LENGTH: usize = size_of::<u64>();
/// How long a helper may take to end its own children before it is killed.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// How often to poll a helper that is about to exit.
const EXIT_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Dropping it ends and reaps the process.
pub struct Connection<S: Deref<Target = File>> {
    child: Child,
    socket: S,
    log: File,
}

impl<S: Deref<Target = File>> Connection<S> {
    /// `socket` and `log` are the host's ends of the child's standard input and output.
    pub fn new(child: Child, socket: S, log: File) -> io::Result<Self> {
        ioctl_fionbio(&*socket, true)?;
        ioctl_fionbio(&log, true)?;
        Ok(Self { child, socket, log })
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
                    [PollFd::new(&*self.socket, events), PollFd::new(&self.log, PollFlags::IN)];
                wait_until_ready(&mut watched, POLL_INTERVAL)?;
            } else {
                std::thread::sleep(EXIT_POLL_INTERVAL);
            }
        };
        Ok(Answer { reply, log: String::from_utf8_lossy(&log).trim_end().into(), accesses: None })
    }

    /// Sends as much as the socket has room for. `parts` is in reverse order.
    fn send(&self, parts: &mut Vec<&[u8]>) -> io::Result<()> {
        while let Some(part) = parts.last_mut() {
            match send(&*self.socket, part, SEND_FLAGS) {
                Ok(sent) if sent < part.len() => *part = &part[sent..],
                Ok(_) => parts.truncate(parts.len() - 1),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(Errno::PIPE | Errno::CONNRESET | Errno::NOTCONN) => parts.clear(),
                Err(other) => return Err(other.into()),
            }
        }
        Ok(())
    }
}

impl<S: Deref<Target = File>> Drop for Connection<S> {
    fn drop(&mut self) {
        // If the host has reaped the helper, its id may have been reused and must not be signalled.
        self.child.try_wait();
        let Some(id) = self.child.id() else { return };
        // SIGKILL would orphan the helper's children, and not every container reaps orphans. A host
        // that has given up its privileges cannot send a signal, but can still close the socket.
        if kill_process(id, Signal::TERM).and_then(|()| kill_process(id, Signal::CONT)).is_err() {
            let _ = shutdown(&*self.socket, Shutdown::Both);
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
