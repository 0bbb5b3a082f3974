//! The files that a compiler and its child processes read, or looked for and did not find.
//!
//! The cache needs the full list to know when an entry is stale, and no compiler reports all of it.
//! A port that cannot record it reports the list as unknown, and the result is then not cached.

use std::path::{Path, PathBuf};

/// What a process did with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Read the file, or saw that it exists.
    Found,
    /// Saw that the path does not exist.
    Missing,
    /// Used the path, with an outcome that does not show whether it exists.
    Examined,
    /// Resolved the symbolic links in the path.
    Resolved,
    /// Listed the folder.
    Listed,
    /// Created or wrote the file.
    Written,
    /// Loaded the file as a shared library.
    Library,
    /// Executed the file. For a script, the path is that of the interpreter.
    Program,
}

/// What one run of a tool used, including its child processes.
#[derive(Clone, Debug, Default)]
pub struct Accesses {
    /// Sorted, with no repeats. Relative paths are relative to the host's working folder.
    pub paths: Vec<(Access, PathBuf)>,
    /// Whether the tool asked for the date or the time of day.
    pub read_date: bool,
    /// Whether the tool changed its working folder.
    pub changed_folder: bool,
}

impl Accesses {
    /// The paths that had the `wanted` kind of access.
    pub fn of(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter(move |(access, _)| *access == wanted).map(|(_, path)| &**path)
    }
}
