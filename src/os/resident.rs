//! A long-lived child that runs code carried inside the library, and answers requests.
//!
//! The code is in an in-memory file: a program, or a library that takes over another's. Its
//! standard input is a socket, which unlike a pipe can be written without the risk of `SIGPIPE`. It
//! replies on the same socket, with a 64-bit length and then the bytes. What it prints is collected
//! as a log. `resident/follow.c` is the part that all such code shares.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{
    AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, SocketFlags,
    SocketType, sendmsg, shutdown, socketpair, sockopt,
};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Signal, WaitOptions, kill_process};

use super::accesses::{Access, AccessLog, Accesses};
use super::cancel;
use super::file::{self, Stamp};
use super::process::{self, Child, Exit, Finished, MAX_LOG, Streams};

const IMAGE_PATH: &str = "/proc/self/fd/3";
const LENGTH: usize = size_of::<u64>();
/// How often to look whether the process has ended. Its descriptors need not show that, as a fork
/// of the host may hold copies.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How long it may take to end its own children, before it is killed.
const GRACE: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_micros(200);

/// A running program, which is ended and reaped on drop.
pub struct Resident {
    child: Child,
    socket: File,
    log: File,
    access_log: Option<AccessLog>,
    started: SystemTime,
    /// Those that it had loaded at its last reply.
    libraries: Vec<PathBuf>,
}

/// What came of a request.
pub struct Answer {
    /// Without a reply, the process is of no more use.
    pub reply: Result<Vec<u8>, Exit>,
    /// The start of what it has printed since the last answer.
    pub log: String,
    /// The files that it has used since then, if they are known.
    pub accesses: Option<Accesses>,
}

impl Resident {
    /// Runs the executable whose bytes are `program`.
    pub fn start(label: &CStr, program: &[u8], args: &[OsString]) -> io::Result<Self> {
        let image = file::executable_in_memory(label, program)?;
        Self::spawn(IMAGE_PATH.as_ref(), args, image, process::environment())
    }

    /// Runs `program` with the library whose bytes are `library` last in its `LD_PRELOAD`.
    pub fn take_over(
        label: &CStr,
        library: &[u8],
        program: &Path,
        args: &[OsString],
    ) -> io::Result<Self> {
        let mut variables = process::environment();
        process::preload(&mut variables, IMAGE_PATH);
        Self::spawn(program, args, file::executable_in_memory(label, library)?, variables)
    }

    fn spawn(
        program: &Path,
        args: &[OsString],
        image: File,
        mut variables: Vec<(OsString, OsString)>,
    ) -> io::Result<Self> {
        let (socket, theirs) =
            socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        // So that it can tell who sent each request.
        sockopt::set_socket_passcred(&theirs, true)?;
        let (log, printed) = pipe_with(PipeFlags::CLOEXEC)?;
        let (socket, log) = (ours(socket)?, ours(log)?);
        ioctl_fionbio(&socket, true)?;
        ioctl_fionbio(&log, true)?;
        let mut inherited =
            process::numbered(vec![theirs, printed.try_clone()?, printed, image.into()]);
        let (access_log, started) = (AccessLog::new(program).ok(), SystemTime::now());
        if let Some(access_log) = &access_log {
            access_log.give(&mut inherited, &mut variables)?;
        }
        let child = Child::spawn_with(program, args, inherited, variables)?;
        Ok(Self { child, socket, log, access_log, started, libraries: Vec::new() })
    }

    /// Whether a library that it has loaded has changed, so that a new process might do otherwise.
    pub fn is_outdated(&self) -> bool {
        let lifetime = self.started..=SystemTime::now();
        let is_new =
            |stamp: Stamp| lifetime.contains(&(UNIX_EPOCH + Duration::from_nanos(stamp.changed)));
        self.libraries.iter().any(|library| Stamp::of(library).is_none_or(is_new))
    }

    /// As [`process::run`], by a program that was taken over. The request is the command line,
    /// with descriptors from 3 up and then 0 and 1 attached, and the reply is the exit status.
    /// With no reply, the result is the answer.
    pub fn run(
        &mut self,
        program: &Path,
        args: &[OsString],
        input: &[&[u8]],
        files: &[&[u8]],
        limit: Duration,
    ) -> io::Result<Result<Finished, Answer>> {
        let streams = Streams::new(input, files)?;
        let mut attached = vec![streams.side_output.as_fd()];
        attached.extend(streams.files.iter().map(AsFd::as_fd));
        attached.extend([streams.input.as_fd(), streams.output.as_fd()]);
        let words = std::iter::once(program.as_os_str()).chain(args.iter().map(AsRef::as_ref));
        let line = Vec::from_iter(words.flat_map(|word| [word.as_bytes(), b"\0"])).concat();
        let request = [&(line.len() as u64).to_le_bytes(), &line[..]];
        let answer = self.ask_with(&request, &attached, limit)?;
        match answer.reply.as_deref() {
            Ok(&[status]) => {
                streams.finished(Exit::Code(status.into()), answer.log, answer.accesses).map(Ok)
            }
            _ => Ok(Err(answer)),
        }
    }

    /// Sends the parts of `request`, and waits up to `limit` for the reply.
    pub fn ask(&mut self, request: &[&[u8]], limit: Duration) -> io::Result<Answer> {
        self.ask_with(request, &[], limit)
    }

    fn ask_with(
        &mut self,
        request: &[&[u8]],
        mut attached: &[BorrowedFd<'_>],
        limit: Duration,
    ) -> io::Result<Answer> {
        let (started, streams) = (Instant::now(), 4.max(attached.len() + 1));
        let mut unsent: Vec<_> = request.iter().rev().copied().collect();
        let (mut reply, mut log) = (Vec::new(), Vec::new());
        let reply = loop {
            cancel::check()?;
            let exit = self.child.reap(WaitOptions::NOHANG);
            self.send(&mut unsent, &mut attached)?;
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
                std::thread::sleep(NAP);
            }
        };
        let access_log = self.access_log.as_mut().filter(|_| reply.is_ok());
        let accesses = access_log.and_then(|log| log.take(streams));
        if let Some(accesses) = &accesses {
            self.libraries = accesses.of(Access::Library).map(PathBuf::from).collect();
        }
        Ok(Answer { reply, log: String::from_utf8_lossy(&log).trim_end().into(), accesses })
    }

    /// Sends what the socket has room for, from the last of `parts`, with `attached` on the first.
    fn send(&self, parts: &mut Vec<&[u8]>, attached: &mut &[BorrowedFd<'_>]) -> io::Result<()> {
        while let Some(part) = parts.last_mut() {
            let rights = SendAncillaryMessage::ScmRights(attached);
            let mut space = vec![MaybeUninit::uninit(); 2 * rights.size()];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if !attached.is_empty() {
                control.push(rights);
            }
            let sent =
                sendmsg(&self.socket, &[IoSlice::new(part)], &mut control, SendFlags::NOSIGNAL);
            match sent.inspect(|_| *attached = &[]) {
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
        let Some(id) = self.child.id() else { return };
        // Killing it would orphan its children, and not every container reaps orphans. A host
        // that has given up its privileges cannot signal it, but can still hang up.
        if kill_process(id, Signal::TERM).and_then(|()| kill_process(id, Signal::CONT)).is_err() {
            let _ = shutdown(&self.socket, Shutdown::Both);
        }
        let asked = Instant::now();
        while self.child.reap(WaitOptions::NOHANG).is_none() && asked.elapsed() < GRACE {
            std::thread::sleep(NAP);
        }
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
