//! Zig, which contains clang, lld and the C library headers of every system.
//!
//! PyPI has it as `ziglang`, so it is the compiler of a machine that has no other.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::python;
use super::target::{Arch, Target};
use crate::os::fork::ProcessLocal;
use crate::os::{self, System, process};
use crate::threads::sync::locked;

/// The oldest glibc that libtgrt supports is 2.28. Zig's headers declare what this version has.
const GLIBC_VERSION: &str = "-D__GLIBC_MINOR__=28";

/// The values of [`python::VARIABLES`], and the zig that was found with them.
type Found = (Vec<Option<OsString>>, PathBuf);

/// Every compile looks for zig, even a cache hit, and the search opens many folders.
static LAST_FOUND: ProcessLocal<Mutex<Option<Found>>> = ProcessLocal::new(Mutex::default);

/// The preferred copy of zig, if any is installed.
pub fn find() -> Option<PathBuf> {
    let variables = Vec::from_iter(python::VARIABLES.map(std::env::var_os));
    let last = locked(LAST_FOUND.get()).clone().filter(|(earlier, _)| *earlier == variables);
    last.map(|(_, path)| path).filter(|path| os::file::is_executable(path)).or_else(|| {
        let path = search()?;
        *locked(LAST_FOUND.get()) = Some((variables, path.clone()));
        Some(path)
    })
}

fn search() -> Option<PathBuf> {
    let name = format!("zig{EXE_SUFFIX}");
    let mut packages = python::site_packages().map(|site| site.join("ziglang").join(&name));
    packages
        .find(|path| os::file::is_executable(path))
        .or_else(|| process::find_program("zig".as_ref()))
}

/// If `program` is zig, its `lib` folder.
pub fn library_of(program: &Path) -> Option<PathBuf> {
    let real = program.canonicalize().ok()?;
    let is_zig =
        |path: &Path| path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("zig"));
    if !is_zig(program) && !is_zig(&real) {
        return None;
    }
    // On Windows a canonical path has a prefix after which `/` is no separator, and clang joins
    // header names with `/`. So the path as given comes first.
    [std::path::absolute(program).ok()?, real].iter().find_map(|program| {
        let folder = program.parent()?;
        let places = [folder.join("lib"), folder.with_file_name("lib").join("zig")];
        places.into_iter().find(|place| place.join("libc").join("include").is_dir())
    })
}

/// The arguments that make zig act as clang for Linux with glibc. Its own default is another
/// system, or musl, and it does not look for clang's headers where it keeps them.
pub fn as_clang(library: &Path) -> Vec<OsString> {
    let target = format!("--target={}", Arch::HOST.triple());
    vec!["clang".into(), target.into(), "-resource-dir".into(), library.into()]
}

/// The flags that replace the system's C library headers with those in zig's `library`, for a CPU
/// `target`.
pub fn c_library(library: &Path, target: &Target) -> Vec<OsString> {
    let (defines, folders): (&[&str], &[&str]) = match (target.system(), target.arch()) {
        (System::Windows, _) => (&["-D__MSVCRT_VERSION__=0xE00"], &["any-windows-any"]),
        (System::MacOs, _) => (&[], &["any-darwin-any"]),
        (System::Linux, Arch::X86_64) => (
            &[GLIBC_VERSION],
            &["x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any"],
        ),
        (System::Linux, _) => (
            &[GLIBC_VERSION],
            &["aarch64-linux-gnu", "generic-glibc", "aarch64-linux-any", "any-linux-any"],
        ),
    };
    let root = library.join("libc").join("include");
    // They are searched after clang's own headers, some of which wrap them.
    let folders = folders.iter().flat_map(|name| ["-idirafter".into(), root.join(name).into()]);
    // Binaries are distributed, so they must not record where the user keeps zig.
    let rename =
        OsString::from_iter(["-fdebug-prefix-map=".as_ref(), library.as_os_str(), "=zig".as_ref()]);
    ["-nostdlibinc"]
        .iter()
        .chain(defines)
        .map(OsString::from)
        .chain(folders)
        .chain([rename])
        .collect()
}
