//! Runs compilers and other tools, with no shell and no temporary file.
//!
//! Input and output are in-memory files, so a tool that exits without reading cannot raise
//! `SIGPIPE`, and one that writes a lot cannot deadlock. A tool's children are killed when the tool
//! exits, times out or is cancelled, and when the host ends.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::access_log::{self, AccessLog};
use super::child::{Child, Command};
use super::descriptor::CloseOnFork;
use super::file;
use super::kill_switch::KillSwitch;
use crate::os::cancel;
use crate::os::outcome::{Exit, Finished};
pub use crate::os::unix::process::*;

/// Runs `program` to its end, with the parts of `input` as its standard input and `files` to read.
pub fn run(
    program: &Path,
    args: &[OsString],
    input: &[&[u8]],
    files: &[&[u8]],
    limit: Duration,
) -> io::Result<Finished> {
    let run = |access_log| {
        cancel::check()?;
        let files = files.iter().map(|file| input_file(&[file])).collect::<io::Result<_>>()?;
        let input = input_file(input)?;
        Tool::start(program, args, &input, files, access_log, Vec::new())?.finish(limit)
    };
    let has_room = FIRST_FILE + files.len() <= access_log::DESCRIPTOR as usize;
    let finished = run(has_room.then(|| AccessLog::new(program).ok()).flatten())?;
    // A program that brings its own C library may refuse to start with ours preloaded.
    if matches!(finished.exit, Exit::Code(1..)) && finished.log.contains(access_log::LIBRARY_PATH) {
        return run(None);
    }
    Ok(finished)
}

/// An in-memory file that holds `parts`.
pub(super) fn input_file(parts: &[&[u8]]) -> io::Result<CloseOnFork> {
    let file = CloseOnFork::new(file::in_memory(c"tgrt-input")?)?;
    fill(&file, parts).map(|()| file)
}

/// A running tool, with the files that it reads and writes. Dropping it kills the tool.
pub(super) struct Tool {
    // Dropped before `child` waits: a host that has given up its privileges cannot signal the tool
    // itself, but the switch still can.
    kill_switch: KillSwitch,
    pub child: Child,
    // Dropped after `child`, or the tool's group could die of SIGPIPE before it is killed.
    stderr: CloseOnFork,
    output: CloseOnFork,
    side_output: CloseOnFork,
    pub files: Vec<CloseOnFork>,
    access_log: Option<AccessLog>,
}

impl Tool {
    /// The tool inherits the host's inheritable descriptors, except those in `to_close`.
    pub fn start(
        program: &Path,
        args: &[OsString],
        input: &File,
        files: Vec<CloseOnFork>,
        access_log: Option<AccessLog>,
        to_close: Vec<RawFd>,
    ) -> io::Result<Self> {
        let output = CloseOnFork::new(file::in_memory(c"tgrt-output")?)?;
        let side_output = CloseOnFork::new(file::in_memory(c"tgrt-side")?)?;
        let ((stderr, stderr_writer), kill_switch) = (CloseOnFork::pipe()?, KillSwitch::new()?);
        let standard = [input, &output, &stderr_writer, &side_output].map(AsFd::as_fd);
        let descriptors = standard.into_iter().chain(files.iter().map(|file| file.as_fd()));
        let mut command = Command::new(program, args, descriptors);
        command.to_close = to_close;
        if let Some(access_log) = &access_log {
            access_log.attach(&mut command);
            kill_switch.attach(&mut command);
        }
        let child = command.spawn()?;
        child.id().inspect(|&group| kill_switch.arm(group));
        Ok(Self { kill_switch, child, stderr, output, side_output, files, access_log })
    }

    /// Waits until the tool ends or `limit` has passed.
    pub fn finish(mut self, limit: Duration) -> io::Result<Finished> {
        let (exit, log) = wait(&mut self.child, &self.stderr, limit)?;
        drop((self.kill_switch, self.child));
        let accesses = self.access_log.and_then(|mut log| log.take(FIRST_FILE + self.files.len()));
        Ok(Finished {
            exit,
            output: file::contents(&self.output)?,
            side_output: file::contents(&self.side_output)?,
            log: String::from_utf8_lossy(&log).trim_end().into(),
            accesses: accesses.filter(|_| matches!(exit, Exit::Code(_) | Exit::Unknown)),
        })
    }
}

/// A snapshot of what a new child would inherit: variables, folders, privileges and limits. While
/// the snapshot stays the same, a child that started earlier behaves like a new one.
pub fn inheritance() -> io::Result<Vec<u8>> {
    const PRIVILEGES: [&str; 7] = ["Umask", "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp"];
    let read = |path: &str| file::contents(&file::open_for_reading(path.as_ref())?);
    let mut text = read("/proc/self/limits")?;
    let status = read("/proc/thread-self/status")?;
    let is_privilege =
        |line: &&[u8]| PRIVILEGES.iter().any(|name| line.starts_with(name.as_bytes()));
    text.extend(status.split_inclusive(|&byte| byte == b'\n').filter(is_privilege).flatten());
    text.extend(folders_and_variables(&[".", "/", "/proc/thread-self/ns/mnt"])?);
    Ok(text)
}

/// Resolves `name` as a shell would.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    find_in(search_path, name)
}
