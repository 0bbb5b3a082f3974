//! Collects the dependencies of a cache entry while its value is being made.
//!
//! Each tool that the thread runs adds the files that it read or did not find. Each cached value
//! that is used adds its own dependencies. If any of these is unknown, nothing is cached.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use super::dependency::{Dependency, State, changed_since, is_settled, status};
use crate::compile::source::{DATE_MACROS, without_splices};
use crate::log::log;
use crate::os;
use crate::os::accesses::{Access, Accesses};
use crate::os::file::Stamp;

#[derive(Default)]
pub(super) struct Inputs {
    accesses: BTreeSet<(Access, PathBuf)>,
    /// Accesses whose paths are as the tool was given them, and so were not made absolute.
    reported: BTreeSet<(Access, PathBuf)>,
    /// Files and folders that libtgrt has looked at itself.
    files: Vec<PathBuf>,
    dependencies: Vec<Dependency>,
    needs_working_folder: bool,
    unknown: bool,
}

thread_local! {
    /// The inputs of the innermost value that is being made.
    static CURRENT: RefCell<Option<Inputs>> = const { RefCell::new(None) };
}

fn with_current(change: impl FnOnce(&mut Inputs)) {
    let _ = CURRENT.try_with(|current| current.borrow_mut().as_mut().map(change));
}

/// Runs `make`, and returns the inputs that it added.
pub(super) fn collect<T>(make: impl FnOnce() -> T) -> (T, Inputs) {
    /// Restores the outer value's inputs, even after a panic.
    struct Outer(Option<Inputs>);
    impl Drop for Outer {
        fn drop(&mut self) {
            let _ = CURRENT.try_with(|current| current.replace(self.0.take()));
        }
    }
    let _outer = CURRENT.try_with(|current| Outer(current.replace(Some(Inputs::default()))));
    let made = make();
    let inputs = CURRENT.try_with(RefCell::take).ok().flatten();
    (made, inputs.unwrap_or_else(|| Inputs { unknown: true, ..Inputs::default() }))
}

/// Keeps the value that is being made out of the cache.
pub fn add_unknown() {
    with_current(|inputs| inputs.unknown = true);
}

/// Adds a file or a folder that libtgrt has looked at itself.
pub fn add_file(path: &Path) {
    with_current(|inputs| inputs.files.push(path.into()));
}

pub(super) fn add_dependencies(dependencies: &[Dependency]) {
    with_current(|inputs| inputs.dependencies.extend_from_slice(dependencies));
}

/// Adds what `program` used when it was given `args` and `source`; `None` if that is unknown.
pub fn add_run(program: &Path, args: &[OsString], source: &[u8], accesses: Option<&Accesses>) {
    let Some(accesses) = accesses.filter(|accesses| !accesses.read_date) else {
        log!(Debug, "{} used the date or unknown files, so is not cached", program.display());
        return add_unknown();
    };
    with_current(|inputs| {
        inputs.add_accesses(accesses);
        // A helper records its own program only when it starts.
        inputs.files.push(program.into());
        // A tool may make a relative path absolute and simplify it, before it uses it.
        let has_dots = |text: &[u8]| text.ends_with(b"..") || contains(text, "../");
        inputs.needs_working_folder |= accesses.changed_folder
            || has_dots(source)
            || args.iter().any(|arg| has_dots(arg.as_encoded_bytes()));
        if is_wrapper(program, accesses) {
            inputs.needs_working_folder = true;
            inputs.dependencies.push(Dependency::on_variables(""));
        } else if accesses.of(Access::Program).count() > 1 {
            inputs.dependencies.push(Dependency::on_variables("PATH="));
        }
    });
}

/// Adds what `program` has reported using.
pub fn add_reported_run(program: &Path, accesses: &Accesses) {
    with_current(|inputs| {
        inputs.reported.extend(accesses.paths.iter().cloned());
        inputs.files.push(program.into());
    });
}

/// Whether `program` is a script, or ran any program other than gcc's `cc1` and `as`. A wrapper may
/// depend on any environment variable.
pub fn is_wrapper(program: &Path, accesses: &Accesses) -> bool {
    let is_gcc_stage = |path: &Path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        matches!(name.rsplit(|&byte| byte == b'-').next(), Some(b"cc1" | b"as"))
    };
    let own = program.canonicalize().ok();
    accesses.of(Access::Program).any(|path| Some(path) != own.as_deref() && !is_gcc_stage(path))
}

/// NVIDIA's compilers always read the date. This clears `read_date` unless the source, an argument
/// or a header names a date macro.
pub fn ignore_date_unless_named(accesses: &mut Option<Accesses>, source: &[u8], args: &[OsString]) {
    let Some(accesses) = accesses else { return };
    let names_date = |text: &[u8]| {
        let text = without_splices(&String::from_utf8_lossy(text));
        DATE_MACROS.iter().any(|name| text.contains(name))
    };
    let is_code = |path: &Path| {
        let mut code = accesses.of(Access::Program).chain(accesses.of(Access::Library));
        let real = path.canonicalize().ok();
        code.any(|known| known == path || Some(known) == real.as_deref())
    };
    let mut files = accesses.of(Access::Found).filter(|path| path.is_file() && !is_code(path));
    let is_named = names_date(source)
        || args.iter().any(|arg| names_date(arg.as_encoded_bytes()))
        || files.any(|path| fs::read(path).map_or(true, |text| names_date(&text)));
    drop(files);
    accesses.read_date &= is_named;
}

fn contains(text: &[u8], part: &str) -> bool {
    String::from_utf8_lossy(text).contains(part)
}

impl Inputs {
    /// Adds the accesses, except the tool's temporary files and the files that it only wrote.
    fn add_accesses(&mut self, accesses: &Accesses) {
        let is_gone = |path: &&Path| matches!(status(path), Some(None));
        let temporary: Vec<_> = accesses.of(Access::Written).filter(is_gone).collect();
        for (access, path) in &accesses.paths {
            let lists_temporary =
                *access == Access::Listed && temporary.iter().any(|own| own.parent() == Some(path));
            if *access != Access::Written
                && !lists_temporary
                && !temporary.iter().any(|own| path.starts_with(own))
            {
                self.accesses.insert((*access, path.clone()));
            }
        }
    }

    /// Records the current state of each input. `None` if a state is unknown, or has changed since
    /// the work `started`.
    pub(super) fn observe(self, started: SystemTime) -> Option<Vec<Dependency>> {
        if self.unknown {
            return None;
        }
        let mut observer = Observer { started, found: self.dependencies, absent: BTreeMap::new() };
        let here = env::current_dir().ok();
        // Tools name the working folder by `$PWD`, which may contain links.
        let named = env::var_os("PWD").map(PathBuf::from);
        let named = named.filter(|named| named.canonicalize().ok() == here);
        let mut needs_working_folder = self.needs_working_folder;
        for (access, path) in &self.accesses {
            let mut inside = here.iter().chain(&named).flat_map(|here| path.strip_prefix(here));
            match inside.next() {
                Some(rest) if rest == Path::new("") && *access != Access::Listed => continue,
                // The tool may have made this path from a relative one.
                Some(_) => needs_working_folder = true,
                None => {}
            }
            if observer.add_access(*access, path).is_none() {
                log!(Debug, "{path:?} has changed or is no ordinary file, so nothing is cached");
                return None;
            }
        }
        self.reported.iter().try_for_each(|(access, path)| observer.add_access(*access, path))?;
        self.files.iter().try_for_each(|path| observer.add_file(path))?;
        if needs_working_folder {
            observer.add(&here?, State::WorkingFolder);
        }
        observer.finish()
    }
}

/// Turns paths into as few dependencies as possible, since a cache hit costs a system call for
/// each.
struct Observer {
    started: SystemTime,
    found: Vec<Dependency>,
    /// For each folder, the names that were not found in it.
    absent: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Observer {
    fn add(&mut self, path: &Path, state: State) {
        self.found.push(Dependency { path: path.into(), state });
    }

    fn add_file(&mut self, path: &Path) -> Option<()> {
        match status(path)? {
            None => self.add(path, State::Absent),
            Some(info) if info.is_dir() => self.add(path, State::Stamped(Stamp::new(path, &info))),
            Some(info) => self.found.push(Dependency::on_contents(path, &info, self.started)?),
        }
        Some(())
    }

    fn add_access(&mut self, access: Access, path: &Path) -> Option<()> {
        if access == Access::Resolved {
            self.add_links(path)?;
        }
        let Some(info) = status(path)? else {
            let may_be_absent =
                matches!(access, Access::Missing | Access::Examined | Access::Resolved);
            return may_be_absent.then(|| self.add_absent(path));
        };
        match access {
            Access::Missing => return None,
            Access::Listed if changed_since(path, &info, self.started) => return None,
            Access::Listed => self.add(path, State::Stamped(Stamp::new(path, &info))),
            Access::Library if os::library::is_system_library(path) => {
                self.add_access(Access::Listed, path.parent()?)?
            }
            _ if info.is_dir() => self.add(path, State::Folder),
            _ if os::file::is_stream_device(&info) => {}
            _ => self.found.push(Dependency::on_contents(path, &info, self.started)?),
        }
        Some(())
    }

    fn add_links(&mut self, path: &Path) -> Option<()> {
        for link in path.ancestors().map(|part| part.components().as_path()) {
            match link.symlink_metadata() {
                Ok(info) if info.is_symlink() && changed_since(link, &info, self.started) => {
                    return None;
                }
                Ok(info) if info.is_symlink() => {
                    self.add(link, State::Link(link.read_link().ok()?))
                }
                Err(cause) if os::is_transient(&cause) => return None,
                _ => {}
            }
        }
        Some(())
    }

    /// Records the first missing component of `path` under its parent folder.
    fn add_absent(&mut self, path: &Path) {
        let is_missing = |part: &&Path| {
            let error = part.symlink_metadata().err().map(|cause| cause.kind());
            error == Some(std::io::ErrorKind::NotFound) && *part != Path::new("")
        };
        let first = path.ancestors().take_while(is_missing).last();
        let place = first.and_then(|first| Some((first.parent()?, first.file_name()?)));
        let place = place.map(|(folder, name)| (Path::new(".").join(folder), name));
        match place.filter(|(folder, _)| folder.is_dir()) {
            Some((folder, name)) => _ = self.absent.entry(folder).or_default().insert(name.into()),
            None => self.add(path, State::Absent),
        }
    }

    fn finish(mut self) -> Option<Vec<Dependency>> {
        for (folder, names) in std::mem::take(&mut self.absent) {
            let stamp = Some(Stamp::new(&folder, &status(&folder)??));
            let stamp = stamp.filter(|&stamp| is_settled(stamp, self.started));
            self.add(&folder, State::Without(stamp, names.into_iter().collect()));
        }
        // A dependency inside a folder implies that the folder exists, and sorts right after it.
        self.found.sort_by(|a, b| a.path.cmp(&b.path));
        let mut kept = Vec::<Dependency>::new();
        for next in self.found {
            let exists =
                matches!(next.state, State::Stamped(_) | State::Folder | State::Without(..));
            if exists {
                kept.pop_if(|last| {
                    last.state == State::Folder && next.path.starts_with(&last.path)
                });
            }
            let mut same = kept.iter().rev().take_while(|earlier| earlier.path == next.path);
            if !same.any(|earlier| earlier.state == next.state) {
                kept.push(next);
            }
        }
        Some(kept)
    }
}
