//! Runs compilers and other tools, with no shell and no temporary file.
//!
//! Input and output are in-memory files, so a tool that exits without reading cannot raise
//! `SIGPIPE`, and one that writes a lot cannot deadlock. A tool's children are killed when the tool
//! exits, times out or is cancelled, and when the host ends.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::access_log::{self, AccessLog};
use super::child::{self, Child, Command};
use super::descriptor::CloseOnFork;
use super::file;
use super::kill_switch::KillSwitch;
use crate::os::cancel;
use crate::os::outcome::{Exit, Finished, MAX_LOG};

/// The path of a tool's input, for a tool that does not read standard input.
pub const INPUT_PATH: &str = "/proc/self/fd/0";
/// The path of a tool's output. `/dev/stdout` would not do, since GNU as unlinks its output first.
pub const OUTPUT_PATH: &str = "/proc/self/fd/1";
/// The path of a tool's second output.
pub const SIDE_OUTPUT_PATH: &str = "/proc/self/fd/3";
/// The descriptor of the first of a tool's extra input files.
const FIRST_FILE: usize = 4;

/// How often a wait checks for a timeout, a cancellation and the process's exit.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The path by which a tool opens `files[index]` of [`run`].
pub fn file_path(index: usize) -> String {
    format!("/proc/self/fd/{}", FIRST_FILE + index)
}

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

/// Writes `parts` at the start of `file`, without moving the position that a tool shares.
pub(super) fn fill(file: &File, parts: &[&[u8]]) -> io::Result<()> {
    let write = |at, part: &&[u8]| file::write_at(file, part, at).map(|()| at + part.len() as u64);
    parts.iter().try_fold(0, write).map(drop)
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
        let (exit, log) = self.wait(limit)?;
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

    /// Also returns the tool's standard error.
    fn wait(&mut self, limit: Duration) -> io::Result<(Exit, Vec<u8>)> {
        let (started, mut log, mut is_open) = (Instant::now(), Vec::new(), true);
        let mut backoff = Duration::from_micros(20);
        loop {
            // The pipe may stay open after the process ends, if a child of the tool holds it.
            let exit = self.child.try_wait();
            let timeout = if exit.is_some() { Duration::ZERO } else { POLL_INTERVAL };
            if is_open {
                is_open = read_some(&self.stderr, &mut log, timeout)?;
            } else if exit.is_none() {
                std::thread::sleep(backoff);
                backoff = (backoff + backoff / 4).min(POLL_INTERVAL);
            }
            match exit {
                Some(exit) => return Ok((exit, log)),
                None if started.elapsed() > limit => return Ok((Exit::TimedOut(limit), log)),
                None => cancel::check()?,
            }
        }
    }
}

/// Waits until a descriptor is ready or `timeout` has passed. Returns whether one is ready.
pub(super) fn wait_until_ready(watched: &mut [PollFd<'_>], timeout: Duration) -> io::Result<bool> {
    match poll(watched, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(0) | Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Appends to `log` what arrives within `timeout`, up to the pipe's capacity. Returns whether the
/// pipe is still open.
fn read_some(pipe: &File, log: &mut Vec<u8>, timeout: Duration) -> io::Result<bool> {
    if !wait_until_ready(&mut [PollFd::new(pipe, PollFlags::IN)], timeout)? {
        return Ok(true);
    }
    let mut chunk = vec![0; 64 << 10];
    let size = rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut chunk[..]))?;
    log.extend_from_slice(&chunk[..size.min(MAX_LOG - log.len())]);
    Ok(size > 0)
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
    for place in [".", "/", "/proc/thread-self/ns/mnt"] {
        let info = std::fs::metadata(place)?;
        text.extend([info.dev(), info.ino()].map(u64::to_le_bytes).as_flattened());
    }
    for (name, value) in child::environment() {
        text.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    }
    Ok(text)
}

/// The folders that are searched for programs.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    std::env::split_paths(&path)
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(without_leading_dash)
        .collect()
}

/// Resolves `name` as a shell would.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(without_leading_dash(name.into())).filter(|path| file::is_executable(path));
    }
    search_path().into_iter().map(|folder| folder.join(name)).find(|path| file::is_executable(path))
}

/// A script's path is passed to its interpreter, which would take a leading dash for an option.
fn without_leading_dash(path: PathBuf) -> PathBuf {
    if path.as_os_str().as_bytes().starts_with(b"-") { Path::new(".").join(path) } else { path }
}
