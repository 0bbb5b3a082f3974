//! Finds out which files a compiler and its children read, and which they look for in vain.
//!
//! No compiler reports all of that. So a small library, whose source is in `accesses/`, is preloaded
//! into each process, and appends a record for each call of the C library that takes a path. A
//! program that does not load it, such as a statically linked one, makes the list unknown.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

use super::{file, process};

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-accesses"));

// As in `accesses/log.h`. The descriptor is above those that shell scripts use.
pub(super) const DESCRIPTOR: i32 = 48;
pub(super) const LIBRARY_PATH: &str = "/proc/self/fd/48";
const LOG_OFFSET: u64 = 1 << 20;
const LOG_SIZE: u64 = 1 << 22;
const HEADER: usize = 16;
const _: () = assert!(LIBRARY.len() as u64 <= LOG_OFFSET);

/// What a process did with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Read it, or saw that it exists.
    Found,
    /// Saw that it does not exist.
    Missing,
    /// Tried to use it, with an outcome that does not tell whether it exists.
    Examined,
    /// Asked where its symbolic links lead.
    Resolved,
    /// Listed the folder.
    Listed,
    /// Created it or wrote to it.
    Written,
    /// Had it loaded as a shared library.
    Library,
    /// Was an instance of it. For a script, this is the interpreter.
    Program,
}

/// What one run of a tool used, with all of its children.
#[derive(Clone, Debug, Default)]
pub struct Accesses {
    /// Sorted, with no repeats. Relative paths are relative to the host's working folder.
    pub paths: Vec<(Access, PathBuf)>,
    /// Whether it asked for the date or the time of day.
    pub read_date: bool,
    /// Whether it changed its working folder.
    pub moved: bool,
}

impl Accesses {
    /// The paths that were used in that way.
    pub fn of(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter(move |(access, _)| *access == wanted).map(|(_, path)| &**path)
    }
}

/// The library, and the log that follows it in the same in-memory file.
pub(super) struct AccessLog {
    file: File,
    /// The program that the host has started, until a log has been taken.
    first: Option<OsString>,
}

impl AccessLog {
    pub fn new(program: &Path) -> io::Result<Self> {
        if getrlimit(Resource::Nofile).current.is_some_and(|limit| limit <= 2 * DESCRIPTOR as u64) {
            return Err(rustix::io::Errno::MFILE.into());
        }
        file::check_size_limit(LOG_OFFSET + LOG_SIZE)?;
        let file = file::executable_in_memory(c"tgrt-accesses", LIBRARY)?;
        file.set_len(LOG_OFFSET + LOG_SIZE)?;
        Ok(Self { file, first: Some(program.into()) })
    }

    /// Adds what a child needs to write to the log, to its descriptors and its variables.
    pub fn give(
        &self,
        inherited: &mut Vec<(OwnedFd, i32)>,
        variables: &mut Vec<(OsString, OsString)>,
    ) -> io::Result<()> {
        inherited.push((self.file.try_clone()?.into(), DESCRIPTOR));
        process::preload(variables, LIBRARY_PATH);
        Ok(())
    }

    /// Empties the log, and returns what it held unless that is incomplete. The tool's descriptors
    /// below `streams` are the run's own input and output.
    pub fn take(&mut self, streams: usize) -> Option<Accesses> {
        let mut header = [0; HEADER];
        self.file.read_exact_at(&mut header, LOG_OFFSET).ok()?;
        let used = u64::from_le_bytes(*header.first_chunk()?);
        let mut records = vec![0; used.min(LOG_SIZE - HEADER as u64) as usize];
        self.file.read_exact_at(&mut records, LOG_OFFSET + HEADER as u64).ok()?;
        self.file.write_all_at(&[0; HEADER], LOG_OFFSET).ok()?;
        let first = self.first.take();
        parse(&records, first.as_deref(), streams).filter(|_| records.len() as u64 == used)
    }
}

fn parse(records: &[u8], first: Option<&OsStr>, streams: usize) -> Option<Accesses> {
    let mut accesses = Accesses::default();
    let (mut executed, mut accounted) = (Vec::from_iter(first), Vec::new());
    for record in records.strip_suffix(b"\0")?.split(|&byte| byte == 0) {
        let (kind, path) = record.split_first()?;
        let path = OsStr::from_bytes(path);
        let mut add = |access| {
            match descriptor_named(path.as_ref()) {
                // One that the tool has inherited from the host could be anything.
                Some(Some(fd)) if fd >= streams && access == Access::Found => return None,
                None if !path.as_bytes().starts_with(b"/memfd:") => {
                    accesses.paths.push((access, path.into()))
                }
                _ => {}
            }
            Some(())
        };
        match kind {
            b'F' => add(Access::Found)?,
            b'M' => add(Access::Missing)?,
            b'E' => add(Access::Examined)?,
            b'R' => add(Access::Resolved)?,
            b'D' => add(Access::Listed)?,
            b'W' => add(Access::Written)?,
            b'L' => add(Access::Library)?,
            b'P' => add(Access::Program)?,
            b'C' => accesses.read_date = true,
            b'V' => accesses.moved = true,
            b'X' => executed.push(path),
            b'N' | b'S' => accounted.push(path),
            _ => return None,
        }
    }
    executed.sort_unstable();
    accounted.sort_unstable();
    accesses.paths.sort_unstable();
    accesses.paths.dedup();
    (executed == accounted).then_some(accesses)
}

/// For a path among the tool's own descriptors, which means nothing in the host: the number in it.
fn descriptor_named(path: &Path) -> Option<Option<usize>> {
    if ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name)) {
        return Some(None);
    }
    let rest = path.strip_prefix("/proc/self/fd").or_else(|_| path.strip_prefix("/dev/fd")).ok()?;
    Some(rest.iter().next().and_then(|number| number.to_str()?.parse().ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_did_not_load_the_library_makes_the_list_unknown() {
        let known = |records: &str| parse(records.as_bytes(), Some("/cc".as_ref()), 4).is_some();
        assert!(known("S/cc\0X/bin/as\0N/bin/as\0X/as\0S/as\0F/proc/self/fd/3\0"));
        for incomplete in ["", "S/real-cc\0", "S/cc\0X/as\0", "S/cc\0U\0", "S/cc\0F/dev/fd/4\0"] {
            assert!(!known(incomplete), "{incomplete:?}");
        }
    }
}
