//! Running compilers and other tools, with no shell, no temporary file and no surprise for the host.
//!
//! Input and output are in-memory files, so a tool that exits without reading cannot raise
//! `SIGPIPE` and one that writes a lot cannot deadlock. `posix_spawn` keeps the cost independent
//! of the host's size. Each tool leads its own process group, so that its children end with it: at
//! its own end, a timeout, a cancellation or the end of the host.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, ptr};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};

use super::accesses::{self, AccessLog, Accesses};
use super::lifeline::{self, Lifeline};
use super::{cancel, file};

/// How a tool names its input, when it will not read standard input.
pub const INPUT_PATH: &str = "/proc/self/fd/0";
/// How a tool names its output. Not `/dev/stdout`: GNU as unlinks its output first.
pub const OUTPUT_PATH: &str = "/proc/self/fd/1";
/// How a tool names a second output.
pub const SIDE_OUTPUT_PATH: &str = "/proc/self/fd/3";

pub(super) const MAX_LOG: usize = 1 << 20;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    /// The host ignores `SIGCHLD` or reaped the process itself. Judge by the output.
    Unknown,
}

impl Exit {
    pub fn failed(self) -> bool {
        !matches!(self, Self::Code(0) | Self::Unknown)
    }
}

/// The kind of processor exception that crashed a process.
#[cfg(feature = "dsp")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    BadAddress,
    MisalignedAddress,
    /// A trap, or an instruction that the processor lacks.
    BadInstruction,
}

#[cfg(feature = "dsp")]
impl Exit {
    pub fn fault(self) -> Option<Fault> {
        match self {
            Self::Signal(libc::SIGSEGV) => Some(Fault::BadAddress),
            Self::Signal(libc::SIGBUS) => Some(Fault::MisalignedAddress),
            Self::Signal(libc::SIGILL | libc::SIGTRAP) => Some(Fault::BadInstruction),
            _ => None,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => {
                write!(f, "was stopped after {limit:?} (TGRT_COMPILE_TIMEOUT)")
            }
            Self::Unknown => f.write_str("exited"),
        }
    }
}

/// What a tool left.
pub struct Finished {
    pub exit: Exit,
    pub output: Vec<u8>,
    pub side_output: Vec<u8>,
    /// The start of its standard error.
    pub log: String,
    /// The files that it used, if they are known.
    pub accesses: Option<Accesses>,
}

/// How a tool names one of the files of [`run`].
pub fn file_path(index: usize) -> String {
    format!("/proc/self/fd/{}", 4 + index)
}

fn readable(parts: &[&[u8]]) -> io::Result<OwnedFd> {
    file::check_size_limit(parts.iter().map(|part| part.len() as u64).sum())?;
    let mut file = file::in_memory(c"tgrt-input")?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.rewind()?;
    Ok(file.into())
}

/// What one run of a tool reads and writes, other than its standard error.
pub(super) struct Streams {
    pub input: OwnedFd,
    pub output: File,
    pub side_output: File,
    pub files: Vec<OwnedFd>,
}

impl Streams {
    pub fn new(input: &[&[u8]], files: &[&[u8]]) -> io::Result<Self> {
        Ok(Self {
            input: readable(input)?,
            output: file::in_memory(c"tgrt-output")?,
            side_output: file::in_memory(c"tgrt-side")?,
            files: files.iter().map(|file| readable(&[file])).collect::<io::Result<_>>()?,
        })
    }

    pub fn finished(
        &self,
        exit: Exit,
        log: String,
        accesses: Option<Accesses>,
    ) -> io::Result<Finished> {
        let (output, side_output) =
            (file::contents(&self.output)?, file::contents(&self.side_output)?);
        Ok(Finished { exit, output, side_output, log, accesses })
    }
}

/// Runs `program` to its end, with the parts of `input` as its standard input and `files` to read.
pub fn run(
    program: &Path,
    args: &[OsString],
    input: &[&[u8]],
    files: &[&[u8]],
    limit: Duration,
) -> io::Result<Finished> {
    let run = |log| run_with_log(program, args, Streams::new(input, files)?, limit, log);
    let has_room = 4 + files.len() <= accesses::DESCRIPTOR as usize;
    let finished = run(has_room.then(|| AccessLog::new(program).ok()).flatten())?;
    // A program that has a C library of its own may refuse to start with ours preloaded.
    if matches!(finished.exit, Exit::Code(1..)) && finished.log.contains(accesses::LIBRARY_PATH) {
        return run(None);
    }
    Ok(finished)
}

fn run_with_log(
    program: &Path,
    args: &[OsString],
    mut streams: Streams,
    limit: Duration,
    access_log: Option<AccessLog>,
) -> io::Result<Finished> {
    cancel::check()?;
    let (log, stderr) = pipe_with(PipeFlags::CLOEXEC)?;
    let log = File::from(file::raise(log, 3)?);
    let (output, side_output) = (streams.output.try_clone()?, streams.side_output.try_clone()?);
    let mut inherited = vec![streams.input.try_clone()?, output.into(), stderr, side_output.into()];
    inherited.append(&mut streams.files);
    let (count, lifeline) = (inherited.len(), Lifeline::new()?);
    let (mut inherited, mut variables) = (numbered(inherited), environment());
    if let Some(access_log) = &access_log {
        access_log.give(&mut inherited, &mut variables)?;
        inherited.push((lifeline.descriptor()?, lifeline::DESCRIPTOR));
    }
    let child = Child::spawn_with(program, args, inherited, variables)?;
    child.id().inspect(|&group| lifeline.attach(group));
    let (exit, log) = child.finish(log, limit)?;
    drop(lifeline);
    let accesses = access_log.and_then(|mut log| log.take(count));
    let accesses = accesses.filter(|_| matches!(exit, Exit::Code(_) | Exit::Unknown));
    streams.finished(exit, String::from_utf8_lossy(&log).trim_end().into(), accesses)
}

/// Gives each descriptor the number that it will have in a child, from 0 up.
pub(super) fn numbered(descriptors: Vec<OwnedFd>) -> Vec<(OwnedFd, i32)> {
    descriptors.into_iter().zip(0..).collect()
}

/// Adds `library` to the end of `LD_PRELOAD`.
pub(super) fn preload(variables: &mut Vec<(OsString, OsString)>, library: &str) {
    match variables.iter_mut().rfind(|(name, _)| name == "LD_PRELOAD") {
        Some((_, others)) => others.extend([":", library].map(OsStr::new)),
        None => variables.push(("LD_PRELOAD".into(), library.into())),
    }
}

/// The variables that a child is given.
pub(super) fn environment() -> Vec<(OsString, OsString)> {
    // Messages are read as well as shown, so they must not be translated.
    let variables = std::env::vars_os().filter(|(name, _)| name != "LANGUAGE");
    variables.chain([("LANGUAGE".into(), "C".into())]).collect()
}

/// Describes what a child that started now would inherit: variables, folders, rights and limits.
/// While that stays the same, one that started earlier does as well as a new one.
pub fn inheritance() -> io::Result<Vec<u8>> {
    const RIGHTS: [&str; 7] = ["Umask", "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp"];
    let read = |path: &str| file::contents(&file::open_for_reading(path.as_ref())?);
    let mut text = read("/proc/self/limits")?;
    let status = read("/proc/thread-self/status")?;
    let is_right = |line: &&[u8]| RIGHTS.iter().any(|name| line.starts_with(name.as_bytes()));
    text.extend(status.split_inclusive(|&byte| byte == b'\n').filter(is_right).flatten());
    for place in [".", "/", "/proc/thread-self/ns/mnt"] {
        let info = std::fs::metadata(place)?;
        text.extend([info.dev(), info.ino()].map(u64::to_le_bytes).as_flattened());
    }
    for (name, value) in environment() {
        text.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    }
    Ok(text)
}

/// The folders in which programs are looked for.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    std::env::split_paths(&path)
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(undashed)
        .collect()
}

/// Resolves `name` as a shell would.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(undashed(name.into())).filter(|path| file::is_executable(path));
    }
    search_path().into_iter().map(|folder| folder.join(name)).find(|path| file::is_executable(path))
}

/// A script's path is passed to its interpreter, which would take a leading dash for an option.
fn undashed(path: PathBuf) -> PathBuf {
    if path.as_os_str().as_bytes().starts_with(b"-") { Path::new(".").join(path) } else { path }
}

/// A running process, whose whole group is killed if it is dropped unfinished.
pub(super) struct Child(Option<Pid>);

impl Child {
    /// Starts `program` with `inherited[n]` as its descriptor `n`.
    pub(super) fn spawn(
        program: &Path,
        args: &[OsString],
        inherited: impl Into<Vec<OwnedFd>>,
    ) -> io::Result<Self> {
        Self::spawn_with(program, args, numbered(inherited.into()), environment())
    }

    /// As [`spawn`](Self::spawn), with numbered descriptors, and `variables` as its environment.
    pub(super) fn spawn_with(
        program: &Path,
        args: &[OsString],
        inherited: Vec<(OwnedFd, i32)>,
        variables: Vec<(OsString, OsString)>,
    ) -> io::Result<Self> {
        let words =
            std::iter::once(program.as_os_str()).chain(args.iter().map(OsString::as_os_str));
        let argv = CArray::new(words.map(OsStr::to_owned))?;
        let envp = CArray::new(variables.into_iter().map(|(mut name, value)| {
            name.extend(["=".as_ref(), value.as_os_str()]);
            name
        }))?;
        // Out of the way first, so that placing one cannot overwrite another.
        let free = inherited.iter().map(|&(_, number)| number + 1).max().unwrap_or(0);
        let raised = inherited.into_iter().map(|(fd, number)| Ok((file::raise(fd, free)?, number)));
        let inherited: Vec<_> = raised.collect::<io::Result<_>>()?;

        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
        let mut signals = MaybeUninit::uninit();
        let mut pid = 0;
        let flags = libc::POSIX_SPAWN_SETPGROUP
            | libc::POSIX_SPAWN_SETSIGDEF
            | libc::POSIX_SPAWN_SETSIGMASK;
        // SAFETY: each structure is initialised before use and destroyed after, and both arrays
        // end in a null pointer.
        let status = unsafe {
            libc::posix_spawn_file_actions_init(actions);
            libc::posix_spawnattr_init(attributes);
            libc::sigemptyset(signals.as_mut_ptr());
            libc::posix_spawnattr_setsigmask(attributes, signals.as_ptr());
            libc::sigfillset(signals.as_mut_ptr());
            libc::posix_spawnattr_setsigdefault(attributes, signals.as_ptr());
            libc::posix_spawnattr_setflags(attributes, flags as libc::c_short);
            let placed = inherited.iter().map(|(fd, number)| {
                libc::posix_spawn_file_actions_adddup2(actions, fd.as_raw_fd(), *number)
            });
            let status = match placed.max() {
                None | Some(0) => libc::posix_spawn(
                    &mut pid,
                    argv.pointers[0],
                    actions,
                    attributes,
                    argv.pointers.as_ptr(),
                    envp.pointers.as_ptr(),
                ),
                Some(failure) => failure,
            };
            libc::posix_spawnattr_destroy(attributes);
            libc::posix_spawn_file_actions_destroy(actions);
            status
        };
        if status == 0 {
            Ok(Self(Pid::from_raw(pid)))
        } else {
            Err(io::Error::from_raw_os_error(status))
        }
    }

    /// Collects standard error until the process ends or `limit` has passed.
    fn finish(mut self, mut stderr: File, limit: Duration) -> io::Result<(Exit, Vec<u8>)> {
        let (started, mut log, mut open) = (Instant::now(), Vec::new(), true);
        let mut nap = Duration::from_micros(20);
        loop {
            // The pipe may outlive the process, in a grandchild or in a fork of the host.
            let exit = self.reap(WaitOptions::NOHANG);
            let patience = if exit.is_some() { Duration::ZERO } else { Duration::from_millis(20) };
            if open {
                open = drain(&mut stderr, &mut log, patience)?;
            } else if exit.is_none() {
                std::thread::sleep(nap);
                nap = (nap + nap / 4).min(patience);
            }
            match exit {
                Some(exit) => return Ok((exit, log)),
                None if started.elapsed() > limit => {
                    // While the pipe is still open, or the group could die of SIGPIPE first.
                    drop(self);
                    return Ok((Exit::TimedOut(limit), log));
                }
                None => cancel::check()?,
            }
        }
    }

    /// Its id, until it is reaped.
    pub(super) fn id(&self) -> Option<Pid> {
        self.0
    }

    pub(super) fn reap(&mut self, options: WaitOptions) -> Option<Exit> {
        let exit =
            match rustix::io::retry_on_intr(|| waitpid(Some(self.0.ok_or(Errno::CHILD)?), options))
            {
                Ok(None) => return None,
                Ok(Some((_, status))) => (status.exit_status().map(Exit::Code))
                    .or(status.terminating_signal().map(Exit::Signal))?,
                Err(_) => Exit::Unknown,
            };
        // What a failed tool started is orphaned; while any of it lives, the group's id is ours.
        if let Some(pid) = self.0.take().filter(|_| exit.failed()) {
            let _ = kill_process_group(pid, Signal::KILL);
        }
        Some(exit)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(pid) = self.0 {
            let _ = kill_process_group(pid, Signal::KILL);
            self.reap(WaitOptions::empty());
        }
    }
}

/// Reads what arrives within `patience`, a pipe's worth at most. Returns whether more may come.
fn drain(pipe: &mut File, log: &mut Vec<u8>, patience: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(patience).ok();
    match poll(&mut [PollFd::new(&*pipe, PollFlags::IN)], timeout.as_ref()) {
        Ok(0) | Err(Errno::INTR) => return Ok(true),
        other => other?,
    };
    let mut chunk = vec![0; 64 << 10];
    let size = rustix::io::retry_on_intr(|| rustix::io::read(&*pipe, &mut chunk[..]))?;
    log.extend_from_slice(&chunk[..size.min(MAX_LOG - log.len())]);
    Ok(size > 0)
}

/// Strings as C passes them to a program.
struct CArray {
    _strings: Vec<CString>,
    pointers: Vec<*mut c_char>,
}

impl CArray {
    fn new(words: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let strings =
            words.map(|word| CString::new(word.into_vec())).collect::<Result<Vec<_>, _>>()?;
        let pointers =
            strings.iter().map(|word| word.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect();
        Ok(Self { _strings: strings, pointers })
    }
}
