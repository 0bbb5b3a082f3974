//! A compiler that is started before its arguments are known.
//!
//! Its command line names two response files (`@FILE`). The first is an empty pipe, so the compiler
//! loads its libraries and then blocks on reading it. To run the compiler, the host writes the
//! arguments to the second file and the source to standard input, and closes the pipe.

use std::io;
use std::os::fd::RawFd;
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
}

impl Spare {
    pub fn start(program: &Path) -> io::Result<Self> {
        let args = [PIPE, ARGUMENTS].map(|index| format!("@{}", process::file_path(index)).into());
        let ((pipe_reader, pipe_writer), input) = (CloseOnFork::pipe()?, process::input_file(&[])?);
        let files = vec![pipe_reader, process::input_file(&[])?];
        // An idle process must not keep the host's pipes and sockets open.
        let (access_log, to_close) = (AccessLog::new(program)?, open_descriptors()?);
        let tool = Tool::start(program, &args, &input, files, Some(access_log), to_close)?;
        Ok(Self { tool, input, pipe_writer })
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
