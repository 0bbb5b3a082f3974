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
use crate::compile::target::Arch;
use crate::error::{Error, Result};
use crate::log::log;
use crate::os::{library, process};
use crate::settings::Setting;

/// The places in which a compiler's library may be.
pub struct Search {
    /// The library that a setting names. If there is one, no other is tried.
    pub chosen: Option<OsString>,
    /// The names of the library, newest first.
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
        // A name with no slash is for the loader to look up.
        let chosen = setting.get().map(|name| match name.as_encoded_bytes().contains(&b'/') {
            true => absolute(name.into()).into(),
            false => name,
        });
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
        let mut searched = library::search_inputs();
        searched.extend(self.folders.iter().chain(also).cloned());
        searched.extend(self.chosen.clone().map(PathBuf::from));
        let mut key = Key::new("GPU compiler");
        key.add(Arch::HOST.triple()).add(purpose);
        for place in &searched {
            key.add(place.as_os_str().as_encoded_bytes());
        }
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
        let files = self.folders.iter().flat_map(|at| self.names.iter().map(|name| at.join(name)));
        let files = files.filter(|file| file.exists()).map(OsString::from);
        // Prefer a copy that the application has already loaded, as PyTorch does. The helper
        // process would not find that copy by name.
        let stem = self.names[0].trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
        let loaded = library::loaded_with_prefix(stem).into_iter();
        let others = loaded.chain(self.names.iter().map(OsString::from)).chain(files);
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
        format!("{} in the loader's path{folders}", self.names.join(", "))
    }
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

/// The `site-packages` folders of each Python environment that this process may belong to.
pub fn site_packages() -> Vec<PathBuf> {
    let mut prefixes = named_by(&["VIRTUAL_ENV", "CONDA_PREFIX"]);
    let python = ["python3", "python"].iter().find_map(|name| process::find_program(name.as_ref()));
    // Do not resolve symbolic links, which lead out of a virtual environment.
    if let Some(prefix) = python.map(absolute).as_deref().and_then(|path| path.ancestors().nth(2)) {
        prefixes.extend([prefix.into(), prefix.join("local")]);
    }
    prefixes.extend(named_by(&["HOME"]).iter().map(|home| home.join(".local")));
    let names = ["site-packages", "dist-packages"];
    let pythons = prefixes.iter().flat_map(|prefix| versions_in(&prefix.join("lib"), "python3"));
    let mut sites: Vec<_> =
        pythons.flat_map(|python| names.map(|name| python.join(name))).collect();
    if let Some(own) = library::file_at(site_packages as *const _) {
        let site = own.ancestors().find(|folder| names.iter().any(|name| folder.ends_with(name)));
        sites.extend(own.parent().into_iter().chain(site).map(PathBuf::from));
    }
    sites
}

#[cfg(test)]
mod tests {
    use super::*;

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
