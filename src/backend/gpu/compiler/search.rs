//! Searches for an installed GPU compiler.
//!
//! Identifying a compiler means loading it, which takes far longer than a cache hit. So the result
//! of a search is cached too, until one of the searched folders changes.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::installed::Compiler;
use super::rtc::Rtc;
use crate::compile::cache::{self, Key, inputs};
use crate::compile::helpers::Helper;
use crate::compile::target::Arch;
use crate::error::{Error, Result, bail};
use crate::log::log;
use crate::os::{System, file, library};
use crate::settings::Setting;

/// The places in which a compiler's library may be.
pub struct Search {
    /// The library that a setting names. If there is one, no other is tried.
    pub chosen: Option<OsString>,
    /// The names of the library, newest first. `?` stands for a digit.
    names: &'static [&'static str],
    /// Where to look after the loader's own path.
    folders: Vec<PathBuf>,
}

impl Search {
    pub fn new(
        setting: &Setting,
        names: &'static [&'static str],
        folders: fn() -> Vec<PathBuf>,
    ) -> Self {
        let chosen = Helper::chosen_library(setting);
        Self { folders: if chosen.is_some() { Vec::new() } else { folders() }, chosen, names }
    }

    /// Returns the cached result for `purpose`, or calls `find` if a searched folder has changed.
    /// `also` lists any folders that `find` searches besides this search's own.
    pub fn cached(
        &self,
        purpose: &str,
        also: &[PathBuf],
        find: impl FnOnce() -> Result<Compiler>,
    ) -> Result<Compiler> {
        if System::HOST == System::MacOs {
            bail!(
                Unavailable,
                "no GPU compiler exists for macOS; compile for {purpose} on Linux or Windows, or write the kernel in OpenCL C"
            );
        }
        let mut searched = Helper::search_inputs();
        searched.extend(self.folders.iter().chain(also).cloned());
        searched.extend(self.chosen.clone().map(PathBuf::from));
        let mut key = Key::new("GPU compiler");
        key.add(Arch::HOST.triple()).add(purpose);
        key.add_each(&searched);
        cache::get_or_make(&key, || {
            let found = find()?;
            log!(Info, "the compiler for {purpose} is {}", found.path.display());
            searched.iter().chain([&found.path]).for_each(|path| inputs::add_file(path));
            Ok(found)
        })
    }

    /// Loads each candidate library in order of preference, and yields its record and major
    /// version.
    pub fn describe(&self, rtc: &Rtc) -> impl Iterator<Item = Result<(Compiler, u32)>> {
        let (names, searched) = match Helper::TAKES_BARE_NAMES {
            true => (self.names, Vec::new()),
            false => (&[][..], Helper::search_inputs()),
        };
        let files = searched.iter().chain(&self.folders).flat_map(|at| files_in(at, self.names));
        // Prefer a copy that the application has already loaded, as PyTorch does. The helper
        // process would not find that copy by name.
        let loaded = library::loaded_with_prefix(stem(self.names[0])).into_iter();
        let others = loaded.chain(names.iter().map(OsString::from)).chain(files);
        let candidates = self.chosen.clone().map_or_else(|| others.collect(), |name| vec![name]);
        candidates.into_iter().filter_map(move |name| match rtc.describe(&name) {
            Err(error) if self.chosen.is_none() && is_absent(&name, &error) => None,
            loaded => Some(loaded),
        })
    }

    /// Lists where the library was looked for, for an error message.
    pub fn tried(&self) -> String {
        let folders = self.folders.iter().filter(|folder| folder.is_dir());
        let folders: String = folders.map(|folder| format!(", {}", folder.display())).collect();
        let path = if Helper::TAKES_BARE_NAMES {
            "the loader's path"
        } else {
            "the program's folder, PATH"
        };
        format!("{} in {path}{folders}", self.names.join(", "))
    }
}

/// A library's name up to its version, as in `libnvrtc.so`, `nvrtc64` and `hiprtc0`.
fn stem(name: &str) -> &str {
    let name = name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    name.split(['_', '?']).next().unwrap_or(name)
}

/// The files in `folder` that have one of `names`, in that order, and then newest first.
fn files_in(folder: &Path, names: &[&str]) -> Vec<OsString> {
    let matching = |name: &&str| {
        if !name.contains('?') {
            return vec![folder.join(name)];
        }
        let matches = |found: &[u8]| {
            let same =
                |(a, b): (&u8, u8)| a.eq_ignore_ascii_case(&b) || (b == b'?' && a.is_ascii_digit());
            found.len() == name.len() && found.iter().zip(name.bytes()).all(same)
        };
        let entries = file::list(folder).unwrap_or_default().into_iter();
        let entries = entries.filter(|entry| matches(entry.file_name().as_encoded_bytes()));
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.sort_by(|a, b| b.cmp(a));
        files
    };
    names.iter().flat_map(matching).filter(|file| file.exists()).map(Into::into).collect()
}

/// Whether `error` is about the file `name` itself being absent, and not a library that it needs.
fn is_absent(name: &OsStr, error: &Error) -> bool {
    error.to_string().starts_with(&format!("{}: cannot open shared object", name.display()))
}

/// Makes `path` absolute, so that it survives a change of the working directory.
fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

/// The folders named by those of the environment `variables` that are set.
pub fn named_by(variables: &[&str]) -> Vec<PathBuf> {
    let values = variables.iter().filter_map(env::var_os).filter(|value| !value.is_empty());
    values.map(|value| absolute(value.into())).collect()
}

/// The entries of `parent` called `NAME` or `NAME-VERSION`: the unversioned one first, then newest
/// first.
pub fn versions_in(parent: &Path, name: &str) -> Vec<PathBuf> {
    let files = std::fs::read_dir(parent).into_iter().flatten().flatten();
    let mut found: Vec<_> = files
        .filter_map(|file| {
            let full = file.file_name();
            let version = full.to_str()?.strip_prefix(name)?;
            let numbers = version.split(['-', '.']).filter(|number| !number.is_empty());
            let numbers: Vec<u32> = numbers.map(str::parse).collect::<Result<_, _>>().ok()?;
            Some((numbers.is_empty(), numbers, file.path()))
        })
        .collect();
    found.sort();
    found.into_iter().rev().map(|(_, _, path)| path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_mark_in_a_name_matches_any_digit() {
        let folder = tempfile::tempdir().unwrap();
        let ordered = ["hiprtc0701.dll", "hiprtc0602.dll", "hiprtc.dll"];
        for name in ordered.iter().chain(&["hiprtc-builtins0602.dll", "hiprtc_old.dll"]) {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let found = files_in(folder.path(), &["hiprtc0???.dll", "hiprtc.dll", "absent.dll"]);
        assert_eq!(found, ordered.map(|name| folder.path().join(name)));
    }

    #[test]
    fn versions_are_ordered_as_numbers() {
        let parent = tempfile::tempdir().unwrap();
        let ordered = ["cuda", "cuda-13.0", "cuda-12.10", "cuda-12.9", "cuda-9.2"];
        for name in ordered.iter().chain(&["cuda-samples", "other"]) {
            std::fs::create_dir(parent.path().join(name)).unwrap();
        }
        let found = versions_in(parent.path(), "cuda");
        assert_eq!(found, ordered.map(|name| parent.path().join(name)));
    }
}
