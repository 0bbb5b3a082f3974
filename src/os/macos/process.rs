//! Runs compilers and other tools.
//!
//! Input and output are files with no name, so a tool that exits without reading cannot raise
//! `SIGPIPE`, and one that writes a lot cannot deadlock. A tool's children are killed when the tool
//! exits, times out or is cancelled, and when the host ends.
//!
//! Opening `/dev/fd/N` duplicates the descriptor (`dupfdopen`), so the tool and the host share one
//! position in each file. The host therefore fills files without moving it, and rewinds before it
//! reads. Each file is open for reading and writing, since a duplicate can have no more access.
//!
//! System Integrity Protection keeps libraries from being preloaded into Apple's tools, so the
//! files that a tool uses are unknown.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{self as ids, Resource, getrlimit};

use super::child::Command;
use super::file;
use super::watchdog::Watchdog;
use crate::os::cancel;
use crate::os::outcome::Finished;
use crate::os::unix::descriptor::CloseOnFork;
use crate::os::unix::process::{self, fill, wait};
pub use crate::os::unix::process::{INPUT_PATH, OUTPUT_PATH, SIDE_OUTPUT_PATH, file_path};

/// Runs `program` to its end, with the parts of `input` as its standard input and `files` to read.
pub fn run(
    program: &Path,
    args: &[OsString],
    input: &[&[u8]],
    files: &[&[u8]],
    limit: Duration,
) -> io::Result<Finished> {
    cancel::check()?;
    let files = files.iter().map(|file| file_with(&[file])).collect::<io::Result<Vec<_>>>()?;
    let (input, output, side_output) = (file_with(input)?, file_with(&[])?, file_with(&[])?);
    let (stderr, stderr_writer) = CloseOnFork::pipe()?;
    let mut watchdog = Watchdog::start()?;
    let descriptors = [&input, &output, &stderr_writer, &side_output].into_iter().chain(&files);
    let mut command = Command::new(program, args, descriptors.map(|file| file.as_fd()));
    watchdog.attach(&mut command);
    let mut tool = command.spawn()?;
    drop(stderr_writer);
    let waited = wait(&mut tool, &stderr, limit);
    watchdog.trigger();
    drop((tool, watchdog));
    let (exit, log) = waited?;
    Ok(Finished {
        exit,
        output: file::contents(&output)?,
        side_output: file::contents(&side_output)?,
        log: String::from_utf8_lossy(&log).trim_end().into(),
        accesses: None,
    })
}

fn file_with(parts: &[&[u8]]) -> io::Result<CloseOnFork> {
    let file = CloseOnFork::new(file::unnamed()?)?;
    fill(&file, parts).map(|()| file)
}

/// A snapshot of what a new child would inherit: variables, folders, privileges and limits. While
/// the snapshot stays the same, a child that started earlier behaves like a new one.
pub fn inheritance() -> io::Result<Vec<u8>> {
    use Resource::{As, Core, Cpu, Data, Fsize, Nofile, Nproc, Stack};
    let limits = [As, Core, Cpu, Data, Fsize, Nofile, Nproc, Stack].map(getrlimit);
    let users = [ids::getuid(), ids::geteuid()];
    let groups = ([ids::getgid(), ids::getegid()], ids::getgroups()?);
    let mut text = format!("{limits:?} {users:?} {groups:?}").into_bytes();
    text.extend(process::folders_and_variables(&[".", "/"])?);
    Ok(text)
}

/// The folders that are searched for programs.
pub fn search_path() -> Vec<PathBuf> {
    // Without Apple's developer tools, /usr/bin has only stubs under the compilers' names. Running
    // one opens a window that offers to install the tools.
    const DEVELOPER_TOOLS: [&str; 3] = [
        "/var/db/xcode_select_link",
        "/Library/Developer/CommandLineTools/usr/bin",
        "/Applications/Xcode.app",
    ];
    let mut folders = process::search_path();
    let chosen = std::env::var_os("DEVELOPER_DIR").map(PathBuf::from);
    if !DEVELOPER_TOOLS.map(PathBuf::from).iter().chain(&chosen).any(|tools| tools.is_dir()) {
        folders.retain(|folder| folder != Path::new("/usr/bin"));
    }
    folders
}

/// Resolves `name` as a shell would, in the [`search_path`].
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    process::find_in(search_path, name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::outcome::Exit;

    fn shell(script: &str, limit: Duration) -> Finished {
        let args = ["-c", script].map(Into::into);
        run("/bin/sh".as_ref(), &args, &[b"in", b"put "], &[b"first ", b"second"], limit).unwrap()
    }

    #[test]
    fn a_tool_reads_and_writes_its_files() {
        // `<&` and `>&` share the position with the host, as /dev/fd does on macOS.
        let second = file_path(1);
        let script = format!("cat; cat <&4; cat {second}; printf side >&3; echo log >&2; exit 7");
        let done = shell(&script, Duration::MAX);
        assert_eq!((done.exit, &*done.log), (Exit::Code(7), "log"));
        assert_eq!((&*done.output, &*done.side_output), (&b"input first second"[..], &b"side"[..]));
    }

    #[test]
    fn a_tool_that_does_not_end_is_stopped() {
        let limit = Duration::from_millis(1);
        assert_eq!(shell("sleep 600", limit).exit, Exit::TimedOut(limit));
    }
}
