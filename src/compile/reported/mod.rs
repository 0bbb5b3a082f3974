//! Works out which files a run of clang used, where the system cannot record that: on Windows and
//! macOS, and for zig, which is linked statically.
//!
//! clang reports the headers that it read and the folders that it searched. It does not report
//! failed lookups, the date, the assembler's files, or files that flags name. So:
//!
//! - Each header's name counts as looked up in every folder, which covers shadowing.
//! - `scan` finds the names that `__has_include` tests, and any use of the date or of assembly.
//! - `flags` accepts only flags that are known to name no other file.
//!
//! Whatever these cannot decide keeps the result out of the cache.

pub mod flags;
mod scan;
pub mod verbose;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use self::scan::Scan;
use self::verbose::Verbose;
use crate::error::Result;
use crate::os::accesses::{Access, Accesses};
use crate::os::process::{self, Finished};

/// The virtual folder in which the compiler finds the headers that libtgrt supplies.
pub const HEADER_FOLDER: &str = "/libtgrt/include";

/// `-MV` selects a format that quotes names, and so has no escapes.
const REPORT: [&str; 7] = ["-v", "-MD", "-MV", "-MT", "-", "-MF", process::SIDE_OUTPUT_PATH];
const UNOPTIMISED_IR: [&str; 5] =
    ["-S", "-emit-llvm", "-Qunused-arguments", "-Xclang", "-disable-llvm-passes"];

/// Runs clang with `spawn`, and fills in the result's `accesses` if they can be known.
///
/// `args` end in `-x LANGUAGE -`, perhaps followed by other flags. `zig` is the folder of zig's
/// headers, if they are used.
pub fn run(
    args: &[OsString],
    input: &[&[u8]],
    zig: Option<&Path>,
    spawn: impl Fn(&[OsString]) -> Result<Finished>,
) -> Result<Finished> {
    let with =
        |extra: &[&str]| spawn(&[args, &Vec::from_iter(extra.iter().map(Into::into))].concat());
    if args.ends_with(&["-x", "ir", "-"].map(OsString::from)) {
        let is_closed = !scan::assembler_may_read_files(&input.concat());
        return Ok(Finished { accesses: is_closed.then(Accesses::default), ..spawn(args)? });
    }
    let mut finished = with(&REPORT)?;
    let verbose = Verbose::take_from(&mut finished.log);
    let found = verbose.filter(|_| !finished.exit.failed()).and_then(|verbose| {
        let headers = read_dependency_file(&finished.side_output)?;
        // The first part of the input is libtgrt's own.
        let texts = input.iter().skip(1).copied();
        let scan =
            scan_all(texts.chain(args.iter().map(|arg| arg.as_encoded_bytes())), &headers, zig)?;
        Some((accesses(&verbose, &headers, &scan)?, scan.may_have_assembly()))
    });
    finished.accesses = match found {
        // Macros can build assembly from pieces, so only the IR shows its text. If the output is
        // IR, the run that generates code checks it.
        Some((accesses, true)) if !args.iter().any(|arg| arg == "-emit-llvm") => {
            let ir = with(&UNOPTIMISED_IR)?.output;
            (!ir.is_empty() && !scan::assembler_may_read_files(&ir)).then_some(accesses)
        }
        found => found.map(|(accesses, _)| accesses),
    };
    Ok(finished)
}

/// The paths in a dependency file. A name that is misread is not found, so nothing is cached.
fn read_dependency_file(text: &[u8]) -> Option<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for (index, part) in str::from_utf8(text).ok()?.strip_prefix("-:")?.split('"').enumerate() {
        match index % 2 {
            0 => paths
                .extend(part.split([' ', '\r', '\n']).filter(|word| !matches!(*word, "" | "\\"))),
            _ => paths.push(part),
        }
    }
    Some(paths.into_iter().map(PathBuf::from).collect())
}

fn scan_all<'a>(
    texts: impl Iterator<Item = &'a [u8]>,
    headers: &[PathBuf],
    zig: Option<&Path>,
) -> Option<Scan> {
    let mut scan = Scan::default();
    texts.for_each(|text| scan.add_user_text(text));
    for path in headers.iter().filter(|path| !path.starts_with(HEADER_FOLDER)) {
        // Reading a pipe or a device could block.
        let text = path.is_file().then(|| fs::read(path).ok())??;
        match is_system_header(path, zig) {
            true => scan.add_system_header(&text),
            false => scan.add_user_text(&text),
        }
    }
    scan.is_conclusive().then_some(scan)
}

/// Whether a header comes with clang, `zig` or Apple's SDK. Those use neither the date nor the
/// assembler's files.
fn is_system_header(path: &Path, zig: Option<&Path>) -> bool {
    path.ancestors().any(|folder| {
        Some(folder) == zig || folder.ends_with("lib/clang") || folder.ends_with("MacOSX.sdk")
    })
}

fn accesses(verbose: &Verbose, headers: &[PathBuf], scan: &Scan) -> Option<Accesses> {
    let is_configured_plainly = verbose.configuration.iter().all(|path| {
        let text = fs::read_to_string(path).ok();
        text.is_some_and(|text| {
            flags::name_no_files(&Vec::from_iter(text.split_whitespace().map(Into::into)))
        })
    });
    if !is_configured_plainly || env::var_os("CCC_OVERRIDE_OPTIONS").is_some() {
        return None;
    }
    // A quoted name is also looked up beside the file that includes it, which for the source is
    // the working folder. The dependency file drops a leading `./`.
    let searched = verbose.searched.iter().map(|folder| folder.strip_prefix(".").unwrap_or(folder));
    let searched: BTreeSet<_> = searched.chain([Path::new("")]).collect();
    let names =
        headers.iter().flat_map(|path| searched.iter().flat_map(|at| path.strip_prefix(at)));
    let names: BTreeSet<_> = names.chain(scan.tested.iter().map(Path::new)).collect();
    let folders: BTreeSet<_> =
        headers.iter().filter_map(|path| path.parent()).chain(searched).collect();

    let lookups = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    let examined = lookups.chain(verbose.searched.clone()).chain(verbose.missing.clone());
    let mut paths: BTreeSet<_> = examined.map(|path| (Access::Examined, path)).collect();
    paths.extend(
        headers.iter().chain(&verbose.configuration).map(|path| (Access::Found, path.clone())),
    );
    for folder in &verbose.listed {
        let access = if folder.exists() { Access::Listed } else { Access::Missing };
        paths.insert((access, folder.clone()));
    }
    paths.retain(|(_, path)| !path.starts_with(HEADER_FOLDER));
    Some(Accesses { paths: paths.into_iter().collect(), ..Accesses::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_file_keeps_spaces_and_backslashes() {
        let text = "-: a.h \"C:\\Zoë's files\\#b.h\" \\\r\n  sub\\c.h\r\n";
        let expected = ["a.h", "C:\\Zoë's files\\#b.h", "sub\\c.h"].map(PathBuf::from);
        assert_eq!(read_dependency_file(text.as_bytes()).unwrap(), expected);
        assert_eq!(read_dependency_file(b""), None);
    }
}
