//! `tgrt cache`: shows the location and size of the cache of compiled code, or clears it.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use tgrt::DiskCache;

use crate::output::quoted;
use crate::{Result, units};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print only the cache's folder.
    Path,
    /// Remove libtgrt's entries. Any other file in the folder stays.
    Clear,
}

pub fn run(options: Options, out: &mut impl Write) -> Result {
    let cache = DiskCache::configured()?
        .ok_or("there is no cache on disk, as it has no folder; set TGRT_CACHE_DIR or HOME")?;
    let folder = cache.path().display();
    match options.action {
        None => {
            let limit = match cache.limit() {
                0 => "0, so the cache is off".into(),
                limit => units::size(limit),
            };
            writeln!(out, "path   {folder}\nsize   {}\nlimit  {limit}", total(&cache.files()?))?;
        }
        Some(Action::Path) => {
            out.write_all(&[cache.path().as_os_str().as_encoded_bytes(), b"\n"].concat())?
        }
        Some(Action::Clear) => {
            let files = cache.files()?;
            remove(&files)?;
            writeln!(out, "removed {} from {folder}", total(&files))?;
        }
    }
    Ok(())
}

/// Tries to remove every file, and returns the first failure.
fn remove(files: &[(PathBuf, u64)]) -> Result {
    let mut outcome = Ok(());
    for (path, _) in files {
        // Another process may have removed the file already.
        if let Err(cause) = fs::remove_file(path)
            && cause.kind() != ErrorKind::NotFound
        {
            outcome = outcome.and(Err(format!("cannot remove {}: {cause}", quoted(path)).into()));
        }
    }
    outcome
}

fn total(files: &[(PathBuf, u64)]) -> String {
    let size = units::size(files.iter().map(|(_, size)| size).sum());
    format!("{size} in {} {}", files.len(), if files.len() == 1 { "entry" } else { "entries" })
}
