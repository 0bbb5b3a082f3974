//! Records a tool's [`Accesses`].
//!
//! A small library, whose source is in `access_log/`, is preloaded into the tool and its children.
//! It appends a record to a shared log for each C library call that takes a path. A program that
//! does not load the library, such as a statically linked one, makes the list unknown.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use super::child::Command;
use super::descriptor::CloseOnFork;
use super::file;
use crate::os::accesses::{Access, Accesses};

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-access-log"));

// These match `access_log/log.h`. The descriptor is above those that shell scripts use.
pub(super) const DESCRIPTOR: i32 = 48;
pub(super) const LIBRARY_PATH: &str = "/proc/self/fd/48";
const LOG_OFFSET: u64 = 1 << 20;
const LOG_SIZE: u64 = 1 << 22;
const HEADER: usize = 16;
const _: () = assert!(LIBRARY.len() as u64 <= LOG_OFFSET);

/// One in-memory file, which holds the library and then the log.
pub(super) struct AccessLog {
    file: CloseOnFork,
    /// The program that the host started, until the first [`take`](Self::take).
    first: Option<OsString>,
}

impl AccessLog {
    pub fn new(program: &Path) -> io::Result<Self> {
        if getrlimit(Resource::Nofile).current.is_some_and(|limit| limit <= 2 * DESCRIPTOR as u64) {
            return Err(rustix::io::Errno::MFILE.into());
        }
        file::check_size_limit(LOG_OFFSET + LOG_SIZE)?;
        let file = file::executable_in_memory(c"tgrt-access-log", LIBRARY)?;
        file.set_len(LOG_OFFSET + LOG_SIZE)?;
        Ok(Self { file: CloseOnFork::new(file)?, first: Some(program.into()) })
    }

    /// Makes the process that `command` starts write to this log.
    pub fn attach<'a>(&'a self, command: &mut Command<'a>) {
        command.descriptors.push((self.file.as_fd(), DESCRIPTOR));
        match command.variables.iter_mut().rfind(|(name, _)| name == "LD_PRELOAD") {
            Some((_, others)) => others.extend([":", LIBRARY_PATH].map(OsStr::new)),
            None => command.variables.push(("LD_PRELOAD".into(), LIBRARY_PATH.into())),
        }
    }

    /// Empties the log and returns its contents, or `None` if they are incomplete. The tool's
    /// descriptors below `streams` are the run's own input and output.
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
    // Each program that was executed must have failed to start or have loaded the library.
    let (mut executed, mut accounted) = (Vec::from_iter(first), Vec::new());
    for record in records.strip_suffix(b"\0")?.split(|&byte| byte == 0) {
        let (kind, path) = record.split_first()?;
        let path = OsStr::from_bytes(path);
        let mut add = |access| {
            match descriptor_named(path.as_ref()) {
                // A descriptor inherited from the host could hold anything.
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
            b'V' => accesses.changed_folder = true,
            b'X' => executed.push(path),
            b'N' | b'S' => accounted.push(path),
            _ => return None,
        }
    }
    add_loader_searches(&mut accesses);
    executed.sort_unstable();
    accounted.sort_unstable();
    accesses.paths.sort_unstable();
    accesses.paths.dedup();
    (executed == accounted).then_some(accesses)
}

/// Adds the paths that the dynamic loader tries, since it runs before the library is loaded.
fn add_loader_searches(accesses: &mut Accesses) {
    let mut tried = vec!["/etc/ld.so.cache".into()];
    let list = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
    for folder in list.iter().flat_map(env::split_paths) {
        let names = accesses.of(Access::Library).filter_map(Path::file_name);
        tried.extend(names.map(|name| folder.join(name)));
    }
    accesses.paths.extend(tried.into_iter().map(|path| (Access::Examined, path)));
}

/// `Some` if `path` names one of the tool's descriptors, and so means nothing in the host. The
/// inner value is the descriptor's number, if the path has one.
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
