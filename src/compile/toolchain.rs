//! Finds and runs the C compiler: `TGRT_CC`, else the newest clang on the path, else gcc or cc.
//!
//! The search lists folders and runs candidates, which takes far longer than a cache hit. So its
//! result is cached too, until one of the folders changes.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::cache::{self, Cached, Key, inputs};
use super::encoding::{Reader, Writer};
use super::helpers::spare;
use super::target::{Arch, Family};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::log::log;
use crate::os;
use crate::os::process::{self, Finished};
use crate::settings;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub path: PathBuf,
    pub is_clang: bool,
    pub major: u32,
    /// Whether the wanted architecture is the compiler's default target.
    pub is_default_arch: bool,
    /// Whether a [`spare`] can be used. A wrapper might read or change the arguments, so it cannot.
    can_start_early: bool,
    /// A hash of the compiler's predefined macros.
    pub identity: Vec<u8>,
}

impl Cached for Toolchain {
    fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer
            .bytes(self.path.as_os_str().as_encoded_bytes())
            .u32(self.is_clang.into())
            .u32(self.major);
        writer.u32(self.is_default_arch.into()).u32(self.can_start_early.into());
        writer.bytes(&self.identity);
        writer.0
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes, "record of a compiler");
        Ok(Self {
            path: os::text::from_bytes(reader.bytes()?).into(),
            is_clang: reader.u32()? != 0,
            major: reader.u32()?,
            is_default_arch: reader.u32()? != 0,
            can_start_early: reader.u32()? != 0,
            identity: reader.bytes()?.into(),
        })
    }
}

/// The compiler to use for `arch`.
pub fn find(arch: Arch) -> Result<Toolchain> {
    let (chosen, folders) = (settings::CC.get(), process::search_path());
    let mut key = Key::new("C compiler");
    key.add(arch.triple()).add(chosen.as_deref().unwrap_or_default().as_encoded_bytes());
    for folder in &folders {
        key.add(folder.as_os_str().as_encoded_bytes());
    }
    cache::get_or_make(&key, || {
        let found = chosen.map_or_else(|| discover(arch), |name| named(&name, arch))?;
        log!(
            Info,
            "the C compiler for {arch} is {} (version {})",
            found.path.display(),
            found.major
        );
        folders.iter().chain([&found.path]).for_each(|path| inputs::add_file(path));
        Ok(found)
    })
}

fn named(name: &OsStr, arch: Arch) -> Result<Toolchain> {
    let Some(path) = process::find_program(name) else {
        bail!(
            Unavailable,
            "TGRT_CC is {name:?}, but there is no such program; it takes one path or name, with no arguments"
        );
    };
    probe(path, arch)
}

fn discover(arch: Arch) -> Result<Toolchain> {
    let mut rejections = String::new();
    let mut first_usable = |paths: &mut dyn Iterator<Item = PathBuf>| {
        for path in paths {
            match probe(path, arch) {
                Ok(found) => return Ok(Some(found)),
                // Going on would cache a worse compiler because of a temporary failure.
                Err(error) if is_transient(&error) => {
                    return Err(error);
                }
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
    let plain = process::find_program("clang".as_ref()).inspect(|path| inputs::add_file(path));
    let plain = plain.filter(|path| !same(path));
    let plain = first_usable(&mut plain.into_iter())?;
    let cross_gcc = format!("{}-gcc", arch.triple());
    let others =
        if arch == Arch::HOST { ["gcc", "cc", &cross_gcc] } else { [&cross_gcc, "gcc", "cc"] };
    let clang = numbered.into_iter().chain(plain).max_by_key(|found| found.major);
    if let Some(Family { packages, .. }) = arch.family() {
        return clang.ok_or_else(|| error!(Unavailable, "no C compiler for {arch} was found on PATH (tried clang-N and clang); install {packages}, or set TGRT_CC{rejections}"));
    }
    if let Some(clang) = clang {
        return Ok(clang);
    }
    first_usable(&mut others.iter().filter_map(|name| process::find_program(name.as_ref())))?
        .ok_or_else(|| error!(Unavailable, "no C compiler for {arch} was found on PATH (tried clang-N, clang, gcc, cc and {cross_gcc}); install clang or gcc, or set TGRT_CC{rejections}"))
}

/// Whether `error` may be temporary, and so does not show that a compiler is unusable.
pub fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Io | ErrorKind::OutOfMemory | ErrorKind::Cancelled)
}

/// The programs on the path that are called `NAME-VERSION`, newest first.
pub fn versions_of(name: &str) -> Result<Vec<PathBuf>> {
    let version = |file: &OsStr| file.to_str()?.strip_prefix(name)?.strip_prefix('-')?.parse().ok();
    let mut found: Vec<(u32, _)> = Vec::new();
    for folder in process::search_path() {
        match os::file::list(&folder) {
            Ok(files) => found.extend(
                files.iter().filter_map(|file| Some((version(&file.file_name())?, file.path()))),
            ),
            Err(cause) if os::is_transient(&cause) => {
                return Err(Error::os(format_args!("cannot look for {name} in {folder:?}"), cause));
            }
            Err(_) => {}
        }
    }
    found.sort_by_key(|&(version, _)| std::cmp::Reverse(version));
    Ok(found.into_iter().map(|(_, path)| path).collect())
}

/// Runs a tool with the parts of `input` as its standard input. The files that the tool uses become
/// dependencies of the cache entry that is being made.
pub fn run(path: &Path, args: &[OsString], input: &[&[u8]]) -> Result<Finished> {
    run_with_files(path, args, input, &[])
}

/// As [`run`], for a tool that also reads `files`, each by its [`process::file_path`].
pub fn run_with_files(
    path: &Path,
    args: &[OsString],
    input: &[&[u8]],
    files: &[&[u8]],
) -> Result<Finished> {
    record(path, args, input, spawn(path, args, input, files))
}

impl Toolchain {
    /// As [`run_with_files`], in a process that was started ahead of need if there is one.
    pub fn run(&self, args: &[OsString], input: &[&[u8]], files: &[&[u8]]) -> Result<Finished> {
        let spawn = || spawn(&self.path, args, input, files);
        let result = match self.can_start_early && files.is_empty() {
            true => spare::run(&self.path, args, input, spawn),
            false => spawn(),
        };
        record(&self.path, args, input, result)
    }
}

fn spawn(path: &Path, args: &[OsString], input: &[&[u8]], files: &[&[u8]]) -> Result<Finished> {
    log!(Debug, "running {} {args:?}", path.display());
    process::run(path, args, input, files, super::time_limit()?)
        .map_err(|cause| cannot_run(path, cause))
}

fn record(
    path: &Path,
    args: &[OsString],
    input: &[&[u8]],
    result: Result<Finished>,
) -> Result<Finished> {
    let accesses = result.as_ref().ok().and_then(|finished| finished.accesses.as_ref());
    inputs::add_run(path, args, &input.concat(), accesses);
    result
}

fn cannot_run(path: &Path, cause: std::io::Error) -> Error {
    if os::cancel::caused(&cause) {
        super::cancelled()
    } else if os::is_transient(&cause) {
        Error::os(format_args!("cannot run {}", path.display()), cause)
    } else {
        error!(Unavailable, "cannot run {}: {cause}", path.display())
    }
}

/// The error for a tool that failed or gave no usable output.
pub fn failure(path: &Path, finished: &Finished) -> Error {
    let how = if finished.exit.failed() { "" } else { " without usable output" };
    let separator = if finished.log.is_empty() { "" } else { ":\n" };
    error!(Compile, "{} {}{how}{separator}{}", path.display(), finished.exit, finished.log)
}

/// Identifies a compiler from its predefined macros.
fn probe(path: PathBuf, arch: Arch) -> Result<Toolchain> {
    let args = ["-dM", "-E", "-x", "c", "-"].map(OsString::from);
    let finished = spawn(&path, &args, &[], &[])?;
    let accesses = finished.accesses.as_ref();
    let may_be_wrapper = accesses.is_none_or(|accesses| inputs::is_wrapper(&path, accesses));
    match may_be_wrapper {
        true => inputs::add_run(&path, &args, &[], accesses),
        // The program's own file identifies it, and is quicker to check than all that it used.
        false => inputs::add_file(&path),
    }
    let macros = String::from_utf8_lossy(&finished.output);
    let value = |name: &str| {
        let defined =
            macros.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        defined
            .filter(|&(defined, _)| defined == name)
            .find_map(|(_, value)| value.trim().parse::<u32>().ok())
    };
    let clang = value("__clang_major__");
    let Some(major) = clang.or(value("__GNUC__")).filter(|_| !finished.exit.failed()) else {
        return Err(failure(&path, &finished).context("the compiler is not a working clang or gcc"));
    };
    let is_default_arch = match arch {
        Arch::Accelerator(..) if clang.is_none() => {
            bail!(Unavailable, "{} cannot compile for {arch}; use clang", path.display())
        }
        Arch::X86_64 => value("__x86_64__").is_some(),
        Arch::Aarch64 => value("__aarch64__").is_some(),
        _ => false,
    };
    if clang.is_none() && !is_default_arch {
        bail!(
            Unavailable,
            "{} cannot compile for {arch}; use clang or {}-gcc",
            path.display(),
            arch.triple()
        );
    }
    let identity = blake3::hash(&finished.output).as_bytes().into();
    let (is_clang, can_start_early) = (clang.is_some(), clang.is_some() && !may_be_wrapper);
    Ok(Toolchain { path, is_clang, major, is_default_arch, can_start_early, identity })
}
