//! Choosing the file that stands for the model in a folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Error, Result, bail};
use crate::os;

/// The folder's index, else its safetensors file. Of several, only `model.*` is taken unasked.
pub fn model_in(folder: &Path) -> Result<PathBuf> {
    let names = visible_names(folder)
        .map_err(|cause| Error::os(format_args!("cannot list {folder:?}"), cause))?;
    for suffix in [".safetensors.index.json", ".safetensors"] {
        let fits = |name: &&OsString| {
            name.as_encoded_bytes().to_ascii_lowercase().ends_with(suffix.as_bytes())
        };
        let found: Vec<_> = names.iter().filter(fits).collect();
        let usual = OsString::from(format!("model{suffix}"));
        match found[..] {
            [] => {}
            _ if found.contains(&&usual) => return Ok(folder.join(usual)),
            [first, ..] if found.iter().all(|name| is_one_of_several(name)) => bail!(
                NotFound,
                "{folder:?} has shards, such as {first:?}, but not their index; add the model's .safetensors.index.json"
            ),
            [only] => return Ok(folder.join(only)),
            [first, second, ..] => bail!(
                InvalidArgument,
                "{folder:?} has {} {suffix} files, such as {first:?} and {second:?}; give the path of one",
                found.len()
            ),
        }
    }
    bail!(NotFound, "the folder {folder:?} has no .safetensors or .safetensors.index.json file")
}

/// Hidden files are left out: macOS puts a `._NAME` beside each file that it copies.
fn visible_names(folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names: Vec<_> = os::file::list(folder)?.iter().map(fs::DirEntry::file_name).collect();
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    Ok(names)
}

/// Whether it is named like `model-00001-of-00002.safetensors`, and so is only part of a model.
fn is_one_of_several(name: &OsString) -> bool {
    let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    stem.rsplit_once("-of-").is_some_and(|(before, count)| {
        before.ends_with(|last: char| last.is_ascii_digit())
            && count.parse().is_ok_and(|count: u32| count > 1)
    })
}
