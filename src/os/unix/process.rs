//! Finds tools, names and fills their files, and waits for them.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::child::{self, Child};
use super::file;
use crate::os::cancel;
use crate::os::outcome::{Exit, MAX_LOG};

/// How often a wait checks for a timeout, a cancellation and the process's exit.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

const IS_LINUX: bool = cfg!(target_os = "linux");
/// The path of a tool's input, for a tool that does not read standard input.
pub const INPUT_PATH: &str = if IS_LINUX { "/proc/self/fd/0" } else { "/dev/fd/0" };
/// The path of a tool's output. `/dev/stdout` would not do, since GNU as unlinks its output first.
pub const OUTPUT_PATH: &str = if IS_LINUX { "/proc/self/fd/1" } else { "/dev/fd/1" };
/// The path of a tool's second output.
pub const SIDE_OUTPUT_PATH: &str = if IS_LINUX { "/proc/self/fd/3" } else { "/dev/fd/3" };
/// The descriptor of the first of a tool's extra input files.
pub const FIRST_FILE: usize = 4;

/// The path by which a tool opens its extra input file number `index`.
pub fn file_path(index: usize) -> String {
    format!("{}{}", INPUT_PATH.trim_end_matches('0'), FIRST_FILE + index)
}

/// Writes `parts` at the start of `file`, without moving the position that a tool shares.
pub fn fill(file: &File, parts: &[&[u8]]) -> io::Result<()> {
    let write = |at, part: &&[u8]| file::write_at(file, part, at).map(|()| at + part.len() as u64);
    parts.iter().try_fold(0, write).map(drop)
}

/// Waits until `child` ends or `limit` has passed. Also returns what it wrote to the pipe `stderr`.
pub fn wait(child: &mut Child, stderr: &File, limit: Duration) -> io::Result<(Exit, Vec<u8>)> {
    let (started, mut log, mut is_open) = (Instant::now(), Vec::new(), true);
    let mut backoff = Duration::from_micros(20);
    loop {
        // The pipe may stay open after the process ends, if a child of the tool holds it.
        let exit = child.try_wait();
        let timeout = if exit.is_some() { Duration::ZERO } else { POLL_INTERVAL };
        if is_open {
            is_open = read_some(stderr, &mut log, timeout)?;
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

/// Waits until a descriptor is ready or `timeout` has passed. Returns whether one is ready.
pub fn wait_until_ready(watched: &mut [PollFd<'_>], timeout: Duration) -> io::Result<bool> {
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

/// The part of a child's inheritance that is the identities of `places` and the environment.
pub fn folders_and_variables(places: &[&str]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for place in places {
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

/// Resolves `name` as a shell would, in the folders that `search_path` lists.
pub fn find_in(search_path: fn() -> Vec<PathBuf>, name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(without_leading_dash(name.into())).filter(|path| file::is_executable(path));
    }
    search_path().into_iter().map(|folder| folder.join(name)).find(|path| file::is_executable(path))
}

/// A script's path is passed to its interpreter, which would take a leading dash for an option.
fn without_leading_dash(path: PathBuf) -> PathBuf {
    if path.as_os_str().as_bytes().starts_with(b"-") { Path::new(".").join(path) } else { path }
}
