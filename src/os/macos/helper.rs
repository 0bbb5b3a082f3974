//! A long-lived child process that runs a program embedded in the library, and answers requests.
//!
//! macOS can execute only a file that has a name. So each process gets a new file in a new private
//! folder, which it removes as it starts. A file is never rewritten, because the kernel would keep
//! its old code signature. `helper/` has this system's part of the program's C.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::net::sockopt;

use crate::os::outcome::Answer;
use crate::os::unix::child::Command;
use crate::os::unix::descriptor::{CloseOnFork, above_standard};
use crate::os::unix::file;
use crate::os::unix::helper::Connection;

/// Dropping it ends and reaps the process.
pub struct HelperProcess {
    connection: Connection<CloseOnFork>,
    _program: ProgramFile,
}

impl HelperProcess {
    /// What [`start`](Self::start) needs of the system, for error messages.
    pub const REQUIREMENTS: &str = "permission to write a program in TMPDIR and to run it";
    /// Whether answers can list the files that the process has used.
    pub const RECORDS_ACCESSES: bool = false;

    /// Runs the executable whose bytes are `program`.
    pub fn start(label: &CStr, program: &[u8], args: &[OsString]) -> io::Result<Self> {
        let program = ProgramFile::new(label, program)?;
        let (socket, helper_socket) = UnixStream::pair()?;
        sockopt::set_socket_nosigpipe(&socket, true)?;
        let (log, log_writer) = io::pipe()?;
        // The helper cannot tell who sent a request, so the host's forks must not keep the socket.
        let (socket, log) = (CloseOnFork::new(socket)?, above_standard(log)?);
        let descriptors = [helper_socket.as_fd(), log_writer.as_fd(), log_writer.as_fd()];
        let child = Command::new(&program.0, args, descriptors).spawn()?;
        Ok(Self { connection: Connection::new(child, socket, log)?, _program: program })
    }

    /// Sends the parts of `request`, and waits up to `limit` for the reply.
    pub fn ask(&mut self, request: &[&[u8]], limit: Duration) -> io::Result<Answer> {
        self.connection.ask(request, limit)
    }

    /// The libraries that affect the compiler's output, besides the one that the helper was asked
    /// to load. libLLVM, the only compiler here, has all of its code in that one.
    pub fn libraries(&self) -> Option<Vec<PathBuf>> {
        Some(Vec::new())
    }
}

/// An executable file in a folder of its own. Dropping it removes both, if the helper has not.
struct ProgramFile(PathBuf);

impl ProgramFile {
    fn new(name: &CStr, program: &[u8]) -> io::Result<Self> {
        let template = std::path::absolute(std::env::temp_dir().join("tgrt-XXXXXXXXXX"))?;
        let mut folder = CString::new(template.into_os_string().into_vec())?.into_bytes_with_nul();
        // SAFETY: the template is a C string, whose last characters the call replaces.
        if unsafe { libc::mkdtemp(folder.as_mut_ptr().cast()) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        folder.pop();
        let folder = PathBuf::from(OsString::from_vec(folder));
        let made = Self(folder.join(OsStr::from_bytes(name.to_bytes())));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        file::write_at(&file::open_with_mode(&made.0, flags, 0o500)?, program, 0)?;
        Ok(made)
    }
}

impl Drop for ProgramFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
        let _ = self.0.parent().map(std::fs::remove_dir);
    }
}
