//! A long-lived child process that runs a program embedded in the library, and answers requests.
//!
//! Windows can execute only a file that has a name. So each process gets a new private folder,
//! which holds its program and its temporary files. The helper's standard input is a two-way pipe.
//! A reply comes on the same pipe, as a 64-bit length and then the bytes. What the helper prints is
//! collected as a log. `helper/` has this system's part of the program's C.

use std::ffi::{CStr, OsString};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_PIPE_NOT_CONNECTED, HANDLE, HMODULE, WAIT_TIMEOUT,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS};
use windows_sys::Win32::System::ProcessStatus::{K32EnumProcessModules, K32GetModuleFileNameExW};
use windows_sys::Win32::System::Threading::{CreateEventW, WaitForSingleObject};
use windows_sys::core::BOOL;

use super::child::{Child, Command};
use super::process::POLL_INTERVAL;
use super::scratch::ScratchFolder;
use super::{check, owned, pipe, wide};
use crate::os::cancel;
use crate::os::outcome::{Answer, Exit, MAX_LOG};

/// The size of the pipe's buffers, and of each transfer.
const CHUNK: usize = 1 << 20;
const MAX_LIBRARIES: usize = 1024;
const MAX_PATH_LENGTH: usize = 32768;

/// Dropping it ends the process, and then removes its folder.
pub struct HelperProcess {
    child: Child,
    channel: Channel,
    log: File,
    _folder: ScratchFolder,
}

/// Why a request got no reply.
enum Stop {
    Ended(Exit),
    Failed(io::Error),
}

impl From<io::Error> for Stop {
    fn from(cause: io::Error) -> Self {
        Self::Failed(cause)
    }
}

impl HelperProcess {
    /// What [`start`](Self::start) needs of the system, for error messages.
    pub const REQUIREMENTS: &str = "permission to write a program in %TMP% and to run it";
    /// Whether answers can list the files that the process has used.
    pub const RECORDS_ACCESSES: bool = false;

    /// Runs the executable whose bytes are `program`.
    pub fn start(label: &CStr, program: &[u8], args: &[OsString]) -> io::Result<Self> {
        let folder = ScratchFolder::new()?;
        let path = folder.path().join(&*label.to_string_lossy()).with_extension("exe");
        fs::write(&path, program)?;
        let ((channel, input), (log, log_writer)) = (Channel::new()?, pipe::pipe()?);
        let handles = [&input, &log_writer, &log_writer].map(AsHandle::as_handle);
        let mut command = Command::new(&path, args, handles);
        for name in ["TMP", "TEMP"] {
            command.variables.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
            command.variables.push((name.into(), folder.path().into()));
        }
        Ok(Self { child: command.spawn()?, channel, log, _folder: folder })
    }

    /// Sends the parts of `request`, and waits up to `limit` for the reply.
    pub fn ask(&mut self, request: &[&[u8]], limit: Duration) -> io::Result<Answer> {
        cancel::check()?;
        let (started, mut log) = (Instant::now(), Vec::new());
        let mut read_log =
            || pipe::read_available(&self.log, &mut log).map(|_| log.truncate(MAX_LOG));
        let mut poll = || {
            cancel::check()?;
            read_log()?;
            if started.elapsed() > limit { Err(Stop::Ended(Exit::TimedOut(limit))) } else { Ok(()) }
        };
        let mut reply = self.channel.exchange(request, &mut poll);
        // A process closes its end of the pipe a moment before it has an exit status.
        while matches!(&reply, Err(Stop::Failed(cause)) if is_closed(cause)) {
            let exit = self.child.wait(POLL_INTERVAL);
            if let Some(stop) = exit.map(Stop::Ended).or_else(|| poll().err()) {
                reply = Err(stop);
            }
        }
        let reply = match reply {
            Ok(reply) => Ok(reply),
            Err(Stop::Ended(exit)) => Err(exit),
            Err(Stop::Failed(cause)) => return Err(cause),
        };
        read_log()?;
        let log = String::from_utf8_lossy(&log).trim_end().replace("\r\n", "\n");
        Ok(Answer { reply, log, accesses: None })
    }

    /// The libraries that the process has loaded.
    pub fn libraries(&self) -> Option<Vec<PathBuf>> {
        let process = self.child.as_handle().as_raw_handle();
        let (mut modules, mut size) = ([ptr::null_mut(); MAX_LIBRARIES], 0);
        let room = size_of_val(&modules) as u32;
        // SAFETY: the handle is open, and the array has `room` bytes.
        check(unsafe { K32EnumProcessModules(process, modules.as_mut_ptr(), room, &mut size) })
            .ok()?;
        let mut name = vec![0; MAX_PATH_LENGTH];
        let path = |&module: &HMODULE| {
            // SAFETY: the handle is open, and the buffer has the given length.
            let length = unsafe {
                K32GetModuleFileNameExW(process, module, name.as_mut_ptr(), name.len() as u32)
            };
            (length > 0).then(|| OsString::from_wide(&name[..length as usize]).into())
        };
        // The first module is the program.
        modules.get(1..size as usize / size_of::<HMODULE>())?.iter().map(path).collect()
    }
}

fn is_closed(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::BrokenPipe
        || cause.raw_os_error() == Some(ERROR_PIPE_NOT_CONNECTED as i32)
}

/// The host's end of a two-way pipe. Anonymous pipes cannot be waited on with a timeout.
struct Channel {
    pipe: OwnedHandle,
    /// Set when a transfer completes.
    event: OwnedHandle,
}

/// Runs at least once in each `POLL_INTERVAL` of a transfer. An error abandons the transfer.
type Poll<'a> = &'a mut dyn FnMut() -> Result<(), Stop>;

impl Channel {
    /// Also returns the helper's end.
    fn new() -> io::Result<(Self, File)> {
        let (process, random) = (std::process::id(), RandomState::new().hash_one(()));
        let name = OsString::from(format!(r"\\.\pipe\tgrt-{process}-{random:016x}"));
        let mode = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
        let (text, kind, size) = (wide(&name)?, PIPE_REJECT_REMOTE_CLIENTS, CHUNK as u32);
        // SAFETY: the name ends in a NUL, and both calls return a new handle or fail.
        let channel = unsafe {
            Self {
                pipe: owned(CreateNamedPipeW(
                    text.as_ptr(),
                    mode,
                    kind,
                    1,
                    size,
                    size,
                    0,
                    ptr::null(),
                ))?,
                event: owned(CreateEventW(ptr::null(), 1, 0, ptr::null()))?,
            }
        };
        // The pipe takes one client, so this fails if another process has connected first.
        Ok((channel, File::options().read(true).write(true).open(name)?))
    }

    fn exchange(&self, request: &[&[u8]], poll: Poll<'_>) -> Result<Vec<u8>, Stop> {
        for mut rest in request.iter().copied() {
            while !rest.is_empty() {
                let size = rest.len().min(CHUNK) as u32;
                // SAFETY: `rest` has `size` bytes, and outlives the transfer.
                let write = |pipe, state| unsafe {
                    WriteFile(pipe, rest.as_ptr(), size, ptr::null_mut(), state)
                };
                rest = &rest[self.transfer(write, poll)?..];
            }
        }
        let mut length = [0; size_of::<u64>()];
        self.read(&mut length, poll)?;
        let (length, mut reply) = (u64::from_le_bytes(length) as usize, Vec::new());
        // The reply grows as it arrives, in case a damaged helper sends a wrong length.
        while reply.len() < length {
            let start = reply.len();
            reply.resize(length.min(start + CHUNK), 0);
            self.read(&mut reply[start..], poll)?;
        }
        Ok(reply)
    }

    fn read(&self, mut rest: &mut [u8], poll: Poll<'_>) -> Result<(), Stop> {
        while !rest.is_empty() {
            let (start, size) = (rest.as_mut_ptr(), rest.len() as u32);
            // SAFETY: `rest` has `size` bytes, and outlives the transfer.
            let read = |pipe, state| unsafe { ReadFile(pipe, start, size, ptr::null_mut(), state) };
            rest = &mut rest[self.transfer(read, poll)?..];
        }
        Ok(())
    }

    /// Starts a read or a write, and returns its size. The system has finished with the buffer when
    /// this returns or unwinds.
    fn transfer(
        &self,
        start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL,
        poll: Poll<'_>,
    ) -> Result<usize, Stop> {
        let (pipe, event) = (self.pipe.as_raw_handle(), self.event.as_raw_handle());
        let mut state = OVERLAPPED { hEvent: event, ..OVERLAPPED::default() };
        let state = &raw mut state;
        match check(start(pipe, state)) {
            Err(cause) if cause.raw_os_error() == Some(ERROR_IO_PENDING as i32) => {}
            started => started?,
        }
        let transfer = Transfer { pipe, state };
        // SAFETY: the event is open.
        while unsafe { WaitForSingleObject(event, POLL_INTERVAL.as_millis() as u32) }
            == WAIT_TIMEOUT
        {
            poll()?;
        }
        Ok(transfer.finish()?)
    }
}

/// A read or a write that has started. Dropping it cancels the transfer, and waits for that.
struct Transfer {
    pipe: HANDLE,
    state: *mut OVERLAPPED,
}

impl Transfer {
    fn wait(&self) -> io::Result<usize> {
        let mut size = 0;
        // SAFETY: the pipe and the state outlive `self`.
        check(unsafe { GetOverlappedResult(self.pipe, self.state, &mut size, 1) })?;
        Ok(size as usize)
    }

    fn finish(self) -> io::Result<usize> {
        std::mem::ManuallyDrop::new(self).wait()
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        // SAFETY: the pipe and the state outlive `self`.
        unsafe { CancelIoEx(self.pipe, self.state) };
        let _ = self.wait();
    }
}
