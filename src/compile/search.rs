//! Chooses the C compiler: `TGRT_CC`, else the newest clang, else gcc or cc, else zig.
//!
//! The search lists folders and runs candidates, which takes far longer than a cache hit. So its
//! result is cached too, until one of the folders changes.

use std::env::consts::EXE_SUFFIX;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::cache::{self, Cached, Key, inputs};
use super::encoding::{Reader, Writer};
use super::target::Arch;
use super::toolchain::{Toolchain, folders, is_transient, versions_of};
use super::zig;
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::{self, System, process};
use crate::settings;

/// How to get a compiler on any system, for error messages.
pub const PIP_ADVICE: &str = "run `pip install ziglang`";

/// The compiler that a search found, or why it rejected each candidate. A failure is cached too, so
/// that a machine that uses zig does not run the rejected compilers at every start.
#[derive(Clone)]
struct Outcome(Result<Toolchain, String>);

impl Cached for Outcome {
    /// A failure starts with an empty field, where a compiler has its path.
    fn encode(&self) -> Vec<u8> {
        self.0.as_ref().map(Toolchain::encode).unwrap_or_else(|rejections| {
            let mut writer = Writer::default();
            writer.bytes([]).bytes(rejections);
            writer.0
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes, "record of a compiler");
        Ok(Self(match reader.bytes()? {
            [] => Err(String::from_utf8_lossy(reader.bytes()?).into()),
            _ => Ok(Toolchain::decode(bytes)?),
        }))
    }
}

/// The compiler to use for `arch`. The work needs at least version `oldest_clang` of clang, or any
/// compiler if that is 0.
pub fn find(arch: Arch, oldest_clang: u32) -> Result<Toolchain> {
    let suits =
        |found: &Toolchain| found.major >= oldest_clang && found.is_clang || oldest_clang == 0;
    let chosen = settings::CC.get();
    let installed = installed(arch, chosen.as_deref())?;
    let mut rejections = match installed {
        Ok(found) if suits(&found) => return Ok(found),
        Ok(_) => String::new(),
        Err(ref rejections) => rejections.clone(),
    };
    if let Some(path) = chosen.is_none().then(zig::find).flatten() {
        let mut key = Key::new("zig");
        key.add(arch.triple()).add(path.as_os_str().as_encoded_bytes());
        match cache::get_or_make(&key, || {
            Toolchain::probe(path, arch).inspect(|zig| announce(zig, arch))
        }) {
            Ok(found) if suits(&found) => return Ok(found),
            Ok(found) => rejections += &format!("\n{} is too old", found.path.display()),
            Err(error) if is_transient(&error) => return Err(error),
            Err(error) => rejections += &format!("\n{error}"),
        }
    }
    if let Ok(found) = installed {
        bail!(
            Unavailable,
            "the compiler is {}; install clang {oldest_clang} or newer, or set TGRT_CC to it; or, with TGRT_CC unset, {PIP_ADVICE}{rejections}",
            found.path.display()
        );
    }
    let others: String = gcc_names(arch).iter().map(|name| format!(", {name}")).collect();
    let packages = match arch.family() {
        Some(family) => family.packages,
        None if others.is_empty() || oldest_clang > 0 => "clang",
        None => "clang or gcc",
    };
    bail!(
        Unavailable,
        "no C compiler for {arch} was found on PATH (tried clang-N, clang{others} and zig); install {packages}, {PIP_ADVICE}, or set TGRT_CC{rejections}"
    )
}

fn announce(found: &Toolchain, arch: Arch) {
    log!(Info, "the C compiler for {arch} is {} (version {})", found.path.display(), found.major);
}

/// The `chosen` compiler, or else the best one that is installed, other than zig.
fn installed(arch: Arch, chosen: Option<&OsStr>) -> Result<Result<Toolchain, String>> {
    let folders = folders();
    let mut key = Key::new("installed C compiler");
    key.add(arch.triple()).add(chosen.unwrap_or_default().as_encoded_bytes());
    key.add_each(&folders);
    let search = || {
        let found = chosen.map_or_else(|| discover(arch), |name| named(name, arch).map(Ok))?;
        found.iter().for_each(|found| announce(found, arch));
        folders.iter().for_each(|folder| inputs::add_file(folder));
        Ok(Outcome(found))
    };
    Ok(cache::get_or_make(&key, search)?.0)
}

fn named(name: &OsStr, arch: Arch) -> Result<Toolchain> {
    let Some(path) = process::find_program(name) else {
        bail!(
            Unavailable,
            "TGRT_CC is {name:?}, but there is no such program; it takes one path or name, with no arguments"
        );
    };
    Toolchain::probe(path, arch)
}

/// The names under which a gcc for `arch` may be installed. Only Linux's makes ELF objects.
fn gcc_names(arch: Arch) -> Vec<String> {
    let cross = format!("{}-gcc", arch.triple());
    match arch {
        _ if System::HOST != System::Linux || arch.family().is_some() => Vec::new(),
        Arch::HOST => vec!["gcc".into(), "cc".into(), cross],
        _ => vec![cross, "gcc".into(), "cc".into()],
    }
}

fn discover(arch: Arch) -> Result<Result<Toolchain, String>> {
    let mut rejections = String::new();
    let mut first_usable = |paths: &mut dyn Iterator<Item = PathBuf>| {
        for path in paths {
            match Toolchain::probe(path, arch).and_then(|found| found.check_target(arch)) {
                Ok(found) => return Ok(Some(found)),
                // Going on would cache a worse compiler because of a temporary failure.
                Err(error) if is_transient(&error) => return Err(error),
                Err(error) => rejections += &format!("\n{error}"),
            }
        }
        Ok(None)
    };
    let numbered = first_usable(&mut versions_of("clang")?.into_iter())?;
    // Plain `clang` is often a link to one of the numbered ones, and then need not be probed.
    let same = |path: &PathBuf| {
        numbered
            .as_ref()
            .is_some_and(|found| found.path.canonicalize().ok() == path.canonicalize().ok())
    };
    let plain = first_usable(&mut programs("clang").take_while(|path| !same(path)))?;
    let mut found = numbered.into_iter().chain(plain).max_by_key(|found| found.major);
    if found.is_none() {
        found = first_usable(&mut gcc_names(arch).iter().flat_map(|name| programs(name).take(1)))?;
    }
    Ok(found.ok_or(rejections))
}

/// The programs called `name`. Each file that is looked at becomes a dependency of the search.
fn programs(name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let name = OsString::from(format!("{name}{EXE_SUFFIX}"));
    let paths = folders().into_iter().map(move |folder| folder.join(&name));
    let present = paths.filter(|path| path.symlink_metadata().is_ok());
    present.inspect(|path| inputs::add_file(path)).filter(|path| os::file::is_executable(path))
}
