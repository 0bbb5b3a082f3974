//! A long-lived child process that runs a program embedded in the library, and answers requests.
//!
//! The program is executed from memory. `helper/` has this system's part of its C.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::net::{AddressFamily, SocketFlags, SocketType, socketpair, sockopt};
use rustix::pipe::{PipeFlags, pipe_with};

use super::access_log::AccessLog;
use super::file;
use crate::os::outcome::Answer;
use crate::os::unix::child::Command;
use crate::os::unix::descriptor::above_standard;
use crate::os::unix::helper::Connection;

/// The helper's program is the last of its four descriptors.
const PROGRAM_PATH: &str = "/proc/self/fd/3";
const DESCRIPTORS: usize = 4;

/// Dropping it ends and reaps the process.
pub struct HelperProcess {
    connection: Connection<Box<File>>,
    access_log: Option<AccessLog>,
}

impl HelperProcess {
    /// What [`start`](Self::start) needs of the system, for error messages.
    pub const REQUIREMENTS: &str = "/proc, and permission to execute an in-memory file";
    /// Whether answers can list the files that the process has used.
    pub const RECORDS_ACCESSES: bool = true;

    /// Runs the executable whose bytes are `program`.
    pub fn start(label: &CStr, program: &[u8], args: &[OsString]) -> io::Result<Self> {
        let (path, image) = (Path::new(PROGRAM_PATH), file::executable_in_memory(label, program)?);
        let (socket, helper_socket) =
            socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        // The helper checks who sent each request.
        sockopt::set_socket_passcred(&helper_socket, true)?;
        let (log, log_writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let (socket, log) = (above_standard(socket)?, above_standard(log)?);
        let descriptors: [_; DESCRIPTORS] =
            [helper_socket.as_fd(), log_writer.as_fd(), log_writer.as_fd(), image.as_fd()];
        let access_log = AccessLog::new(path).ok();
        let mut command = Command::new(path, args, descriptors);
        if let Some(access_log) = &access_log {
            access_log.attach(&mut command);
        }
        Ok(Self {
            connection: Connection::new(command.spawn()?, Box::new(socket), log)?,
            access_log,
        })
    }

    /// Sends the parts of `request`, and waits up to `limit` for the reply.
    pub fn ask(&mut self, request: &[&[u8]], limit: Duration) -> io::Result<Answer> {
        let answer = self.connection.ask(request, limit)?;
        let access_log = self.access_log.as_mut().filter(|_| answer.reply.is_ok());
        Ok(Answer { accesses: access_log.and_then(|log| log.take(DESCRIPTORS)), ..answer })
    }

    /// The compiler's libraries that the process has loaded, on a system whose answers do not list
    /// them.
    pub fn libraries(&self) -> Option<Vec<PathBuf>> {
        None
    }
}
