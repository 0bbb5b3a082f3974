//! Runs compilers and other tools, with no shell.
//!
//! A tool's input and output are files in a scratch folder. Callers name them by placeholders,
//! which are the same for every run and so can be part of a cache key. [`run`] replaces each
//! argument that is a placeholder. A tool's children are killed when the tool exits, times out or
//! is cancelled, and when the host ends.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::child::{self, Child, Command};
use super::scratch::ScratchFolder;
use super::{command_line, file, pipe};
use crate::os::cancel;
use crate::os::outcome::{Exit, Finished, MAX_LOG};

/// Stands for the scratch folder. No real path contains `<`.
const FOLDER: &str = "<tgrt>/";
/// The path of a tool's input, for a tool that does not read standard input.
pub const INPUT_PATH: &str = "<tgrt>/input";
/// The path of a tool's output, for a tool that does not write standard output.
pub const OUTPUT_PATH: &str = "<tgrt>/output.bin";
/// The path of a tool's second output.
pub const SIDE_OUTPUT_PATH: &str = "<tgrt>/side-output.bin";

/// How often a wait checks for a timeout and a cancellation.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The path by which a tool opens `files[index]` of [`run`].
pub fn file_path(index: usize) -> String {
    format!("{FOLDER}{index}")
}

/// Runs `program` to its end, with the parts of `input` as its standard input and `files` to read.
pub fn run(
    program: &Path,
    args: &[OsString],
    input: &[&[u8]],
    files: &[&[u8]],
    limit: Duration,
) -> io::Result<Finished> {
    cancel::check()?;
    let folder = ScratchFolder::new()?;
    let real = |name: &str| folder.path().join(name.trim_start_matches(FOLDER));
    write(&real(INPUT_PATH), input)?;
    for (index, contents) in files.iter().enumerate() {
        write(&real(&file_path(index)), &[contents])?;
    }
    let resolve = |arg: &OsString| match arg.to_str() {
        Some(name) if name.starts_with(FOLDER) => real(name).into(),
        _ => arg.clone(),
    };
    let args = shorten(program, args.iter().map(resolve).collect(), &real("arguments"))?;

    let (stdin, stdout) = (File::open(real(INPUT_PATH))?, File::create_new(real("stdout"))?);
    let (stderr, stderr_writer) = pipe::pipe()?;
    let mut command =
        Command::new(program, &args, [&stdin, &stdout, &stderr_writer].map(AsHandle::as_handle));
    // A tool that is killed then leaves none of its own temporary files behind.
    for name in ["TMP", "TEMP", "TMPDIR"] {
        child::set_variable(&mut command.variables, name, folder.path().into());
    }
    let (exit, log) = wait(command.spawn()?, &stderr, limit)?;

    let log = String::from_utf8_lossy(&log).trim_end().replace("\r\n", "\n");
    Ok(Finished {
        exit,
        output: read(&real(OUTPUT_PATH))?.map_or_else(|| fs::read(real("stdout")), Ok)?,
        side_output: read(&real(SIDE_OUTPUT_PATH))?.unwrap_or_default(),
        log,
        accesses: None,
    })
}

fn write(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))
}

/// The contents of a file, if the tool made it.
fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match file::retry_while_in_use(|| fs::read(path)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        contents => contents.map(Some),
    }
}

/// If `args` are too long for a command line, moves them to a response file at `path`.
fn shorten(program: &Path, mut args: Vec<OsString>, path: &Path) -> io::Result<Vec<OsString>> {
    if command_line::join(program, &args)?.len() > command_line::MAX_LENGTH {
        // A subcommand, as in `zig clang`, is read before any response file is.
        let is_option = |arg: &OsString| arg.as_encoded_bytes().starts_with(b"-");
        let moved = args.split_off(args.iter().position(is_option).unwrap_or(0));
        write(path, &[&command_line::response_file(&moved)])?;
        args.push(["@".as_ref(), path.as_os_str()].into_iter().collect());
    }
    Ok(args)
}

/// Waits until the tool ends or `limit` has passed. Also returns the tool's standard error.
fn wait(mut child: Child, stderr: &File, limit: Duration) -> io::Result<(Exit, Vec<u8>)> {
    let (started, mut log, mut timeout) = (Instant::now(), Vec::new(), POLL_INTERVAL);
    loop {
        let (exit, before) = (child.wait(timeout), log.len());
        pipe::read_available(stderr, &mut log)?;
        timeout = if log.len() > before { Duration::ZERO } else { POLL_INTERVAL };
        log.truncate(MAX_LOG);
        match exit {
            Some(exit) => return Ok((exit, log)),
            None if started.elapsed() > limit => return Ok((Exit::TimedOut(limit), log)),
            None => cancel::check()?,
        }
    }
}

/// A snapshot of what a new child would inherit: the variables and the working folder. While the
/// snapshot stays the same, a child that started earlier behaves like a new one.
pub fn inheritance() -> io::Result<Vec<u8>> {
    let mut text = std::env::current_dir()?.into_os_string();
    for (name, value) in child::environment() {
        text.extend(["\0".into(), name, "=".into(), value]);
    }
    Ok(text.into_encoded_bytes())
}

/// The folders that are searched for programs. A relative entry of `PATH` is left out, so that no
/// program is ever taken from the working folder, where a download might have put it.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

/// Finds the program that `name` is the path or the name of, with or without `.exe`.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    let mut path = PathBuf::from(name);
    let is_bare = path.file_name() == Some(name);
    if !file::has_program_extension(&path) {
        path.add_extension("exe");
    }
    if !is_bare {
        return Some(path).filter(|path| file::is_executable(path));
    }
    search_path().iter().map(|folder| folder.join(&path)).find(|path| file::is_executable(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    // Each test also plays the tool, when it runs this program again. The test harness takes the
    // extra arguments for filters, which match nothing.

    #[test]
    fn a_tool_gets_its_arguments_and_files_and_leaves_nothing() {
        const NAME: &str = "a_tool_gets_its_arguments_and_files_and_leaves_nothing";
        let words = ["a  b", r#"-DS="x\"y""#, r"C:\Zoë\", "%PATH% ^ & *", "<tgrt>"];
        if let [_, _, _, file, output, given @ ..] = &*std::env::args().collect::<Vec<_>>()
            && Path::new(output).starts_with(std::env::temp_dir())
        {
            assert_eq!(given, words);
            let read = [io::read_to_string(io::stdin()), fs::read_to_string(file)];
            assert_eq!(read.map(Result::unwrap), ["one\r\ntwo", "header"]);
            return fs::write(output, output).unwrap();
        }
        let args = [NAME, "--", &file_path(0), OUTPUT_PATH].map(OsString::from);
        let args = [&args[..], &words.map(OsString::from)].concat();
        let finished = run_self(&args, &[b"one\r\n", b"two"], Duration::from_secs(600));
        assert_eq!(finished.exit, Exit::Code(0), "{}", String::from_utf8_lossy(&finished.output));
        let output = PathBuf::from(String::from_utf8(finished.output).unwrap());
        assert!(output.is_absolute() && !output.parent().unwrap().exists(), "{output:?}");
    }

    #[test]
    fn a_tool_that_never_ends_is_killed() {
        if std::env::args().any(|arg| arg == "for ever") {
            loop {
                std::thread::park();
            }
        }
        let limit = Duration::from_millis(100);
        let args = ["a_tool_that_never_ends_is_killed", "for ever"].map(OsString::from);
        assert_eq!(run_self(&args, &[], limit).exit, Exit::TimedOut(limit));
    }

    fn run_self(args: &[OsString], input: &[&[u8]], limit: Duration) -> Finished {
        run(&std::env::current_exe().unwrap(), args, input, &[b"header"], limit).unwrap()
    }
}
