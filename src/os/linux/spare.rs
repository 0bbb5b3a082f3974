//! A compiler that is started before its arguments are known.
//!
//! Its command line names two response files (`@FILE`). The first is an empty pipe, so the compiler
//! loads its libraries and then blocks on reading it. To run the compiler, the host writes the
//! arguments to the second file and the source to standard input, and closes the pipe.
//!
//! Arguments can make a compiler run any code, so an application that has given up its privileges
//! must not be able to pass any. It therefore keeps no descriptor of the second file, and reopens
//! that through `/proc`, which the kernel allows only to a process with the compiler's privileges.

use std::fs::File;
use std::io;
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

use super::access_log::AccessLog;
use super::descriptor::CloseOnFork;
use super::file;
use super::process::{self, POLL_INTERVAL, Tool};
use crate::os::cancel;
use crate::os::outcome::Finished;

/// The indices of the two response files among the tool's files.
const PIPE: usize = 0;
const ARGUMENTS: usize = 1;

/// Dropping it kills the compiler.
pub struct Spare {
    tool: Tool,
    input: CloseOnFork,
    pipe_writer: CloseOnFork,
    /// The device and inode numbers of the file for the arguments.
    arguments_id: (u64, u64),
}

impl Spare {
    pub fn start(program: &Path) -> io::Result<Self> {
        let args = [PIPE, ARGUMENTS].map(|index| format!("@{}", process::file_path(index)).into());
        let ((pipe_reader, pipe_writer), input) = (CloseOnFork::pipe()?, process::input_file(&[])?);
        let files = vec![pipe_reader, process::input_file(&[])?];
        // An idle process must not keep the host's pipes and sockets open.
        let (access_log, to_close) = (AccessLog::new(program)?, open_descriptors()?);
        let mut tool = Tool::start(program, &args, &input, files, Some(access_log), to_close)?;
        let arguments = tool.files.remove(ARGUMENTS).metadata()?;
        let arguments_id = (arguments.dev(), arguments.ino());
        Ok(Self { tool, input, pipe_writer, arguments_id })
    }

    fn open_arguments(&self) -> io::Result<CloseOnFork> {
        let id = self.tool.child.id().ok_or(io::ErrorKind::NotFound)?.as_raw_pid();
        let path = process::file_path(ARGUMENTS).replace("self", &id.to_string());
        // `/proc` may belong to another PID namespace, where this is an unrelated process's file.
        let info = std::fs::metadata(&path)?;
        if (info.dev(), info.ino()) != self.arguments_id {
            return Err(io::ErrorKind::NotFound.into());
        }
        CloseOnFork::new(File::options().write(true).open(path)?)
    }

    /// As [`process::run`], with the arguments as the text of a response file.
    pub fn run(
        mut self,
        response_file: &[u8],
        input: &[&[u8]],
        limit: Duration,
    ) -> io::Result<Finished> {
        cancel::check()?;
        if let Some(exit) = self.tool.child.try_wait() {
            return Err(io::Error::other(format!("it {exit} while idle")));
        }
        self.tool.files.push(self.open_arguments()?);
        process::fill(&self.tool.files[ARGUMENTS], &[response_file])?;
        process::fill(&self.input, input)?;
        drop(self.pipe_writer);
        // A child that the host made without running fork handlers still has the writing end.
        let hang_up = PollFd::new(&*self.tool.files[PIPE], PollFlags::empty());
        if !process::wait_until_ready(&mut [hang_up], POLL_INTERVAL)? {
            return Err(io::Error::other("another process holds its pipe open"));
        }
        self.tool.finish(limit)
    }
}

fn open_descriptors() -> io::Result<Vec<RawFd>> {
    let entries = file::list("/proc/self/fd".as_ref())?;
    Ok(entries.iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

#[cfg(test)]
mod tests {
    use rustix::process::{Uid, geteuid};

    use super::*;

    #[test]
    fn a_thread_that_gave_up_its_privileges_cannot_pass_arguments() {
        let clang = process::find_program("clang-19".as_ref()).filter(|_| geteuid().is_root());
        let Some(clang) = clang else {
            return eprintln!("skipped: this test needs root and clang-19");
        };
        let version = |spare: Spare| spare.run(b"--version", &[], Duration::from_secs(60));
        assert!(!version(Spare::start(&clang).unwrap()).unwrap().output.is_empty());
        let spare = Spare::start(&clang).unwrap();
        let as_nobody = || {
            let nobody = Uid::from_raw(65534);
            rustix::thread::set_thread_res_uid(nobody, nobody, nobody).unwrap();
            spare.open_arguments().map(drop)
        };
        let refused = std::thread::scope(|scope| scope.spawn(as_nobody).join().unwrap());
        assert_eq!(refused.unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    }
}
