//! Chooses which file to open when the caller gives a model's folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Error, Result, bail};
use crate::os;
use crate::os::text::quoted;

/// Returns the folder's index file, or its safetensors file if there is no index. If there are
/// several candidates, `model.*` is preferred, and any other choice is left to the caller.
pub fn model_in(folder: &Path) -> Result<PathBuf> {
    let names = visible_names(folder)
        .map_err(|cause| Error::os(format_args!("cannot list {}", quoted(folder)), cause))?;
    for suffix in [".safetensors.index.json", ".safetensors"] {
        let has_suffix = |name: &&OsString| {
            name.as_encoded_bytes().to_ascii_lowercase().ends_with(suffix.as_bytes())
        };
        let found: Vec<_> = names.iter().filter(has_suffix).collect();
        let usual = OsString::from(format!("model{suffix}"));
        match found[..] {
            [] => {}
            _ if found.contains(&&usual) => return Ok(folder.join(usual)),
            [first, ..] if found.iter().all(|name| is_shard(name)) => bail!(
                NotFound,
                "{} has shards, such as {first:?}, but not their index; add the model's .safetensors.index.json",
                quoted(folder)
            ),
            [only] => return Ok(folder.join(only)),
            [first, second, ..] => bail!(
                InvalidArgument,
                "{folder} has {} {suffix} files, such as {first:?} and {second:?}; give the path of one",
                found.len(),
                folder = quoted(folder)
            ),
        }
    }
    bail!(
        NotFound,
        "the folder {} has no .safetensors or .safetensors.index.json file",
        quoted(folder)
    )
}

/// Skips hidden files, because macOS puts a `._NAME` beside each file that it copies.
fn visible_names(folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names: Vec<_> = os::file::list(folder)?.iter().map(fs::DirEntry::file_name).collect();
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    Ok(names)
}

/// Whether `name` looks like `model-00001-of-00002.safetensors`, which is only part of a model.
fn is_shard(name: &OsString) -> bool {
    let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    stem.rsplit_once("-of-").is_some_and(|(before, count)| {
        before.ends_with(|last: char| last.is_ascii_digit())
            && count.parse().is_ok_and(|count: u32| count > 1)
    })
}
