//! Identifies and runs a C compiler: clang, zig's clang, or gcc.

use std::env::consts::EXE_SUFFIX;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::cache::{Cached, inputs};
use super::encoding::{Reader, Writer};
use super::helpers::spare;
use super::reported::{self, verbose::Verbose};
use super::target::Arch;
use super::zig;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::log::log;
use crate::os::process::{self, Finished};
use crate::os::{self, System};

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub path: PathBuf,
    pub is_clang: bool,
    /// The version of gcc, or of the LLVM that clang is based on.
    pub major: u32,
    /// Whether the wanted architecture with Linux is the compiler's default target.
    pub is_default_arch: bool,
    /// Whether a [`spare`] can be used. A wrapper might read or change the arguments, so it cannot.
    can_start_early: bool,
    /// Whether the files that a run uses are [`reported`], because they cannot be recorded.
    pub(super) reports_files: bool,
    /// If the compiler is zig, its `lib` folder.
    pub zig_library: Option<PathBuf>,
    /// The folder of C library headers that a job has added, if any. It is not cached.
    pub(super) c_library: Option<PathBuf>,
    /// A hash of the compiler's predefined macros.
    pub identity: Vec<u8>,
}

impl Cached for Toolchain {
    fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.path(&self.path).u32(self.is_clang.into()).u32(self.major);
        writer.u32(self.is_default_arch.into()).u32(self.can_start_early.into());
        writer.u32(self.reports_files.into());
        writer.list(self.zig_library.as_slice(), |writer, path| _ = writer.path(path));
        writer.bytes(&self.identity);
        writer.0
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes, "record of a compiler");
        Ok(Self {
            path: reader.path()?,
            is_clang: reader.u32()? != 0,
            major: reader.u32()?,
            is_default_arch: reader.u32()? != 0,
            can_start_early: reader.u32()? != 0,
            reports_files: reader.u32()? != 0,
            zig_library: reader.list(Reader::path)?.pop(),
            c_library: None,
            identity: reader.bytes()?.into(),
        })
    }
}

/// Whether `error` may be temporary, and so does not show that a compiler is unusable.
pub fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Io | ErrorKind::OutOfMemory | ErrorKind::Cancelled)
}

/// The folders on the path, followed by those in which clang's installers leave it off the path.
pub(super) fn folders() -> Vec<PathBuf> {
    let mut folders = process::search_path();
    match System::HOST {
        System::Linux => {}
        System::Windows => {
            let programs = std::env::var_os("ProgramFiles").map(PathBuf::from);
            folders.extend(programs.map(|folder| folder.join("LLVM").join("bin")));
        }
        System::MacOs => {
            // Its compilers are stubs, which open a dialog if the developer tools are missing.
            folders.retain(|folder| folder != Path::new("/usr/bin"));
            let usual = [
                "/opt/homebrew/opt/llvm/bin",
                "/usr/local/opt/llvm/bin",
                "/Library/Developer/CommandLineTools/usr/bin",
                "/Applications/Xcode.app/Contents/Developer/Toolchains/XcodeDefault.xctoolchain/usr/bin",
            ];
            folders.extend(usual.map(PathBuf::from));
        }
    }
    folders
}

/// The programs that are called `NAME-VERSION`, newest first.
pub fn versions_of(name: &str) -> Result<Vec<PathBuf>> {
    let version = |file: &OsStr| {
        file.to_str()?.strip_suffix(EXE_SUFFIX)?.strip_prefix(name)?.strip_prefix('-')?.parse().ok()
    };
    let mut found: Vec<(u32, _)> = Vec::new();
    for folder in folders() {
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
    record(path, args, input, spawn(path, args, input, &[]))
}

pub(super) fn spawn(
    path: &Path,
    args: &[OsString],
    input: &[&[u8]],
    files: &[&[u8]],
) -> Result<Finished> {
    log!(Debug, "running {} {args:?}", path.display());
    let mut finished = process::run(path, args, input, files, super::time_limit()?)
        .map_err(|cause| cannot_run(path, cause))?;
    // There clang ends lines of IR and assembly with CR LF. It escapes any CR in a string.
    if System::HOST == System::Windows && args.iter().any(|arg| arg == "-S") {
        finished.output.retain(|&byte| byte != b'\r');
    }
    Ok(finished)
}

pub(super) fn record(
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

impl Toolchain {
    /// As [`run`], with `files` for the compiler to read, each by its [`process::file_path`]. If
    /// `input` is C, its first part is libtgrt's own text.
    pub fn run(&self, args: &[OsString], input: &[&[u8]], files: &[&[u8]]) -> Result<Finished> {
        let leading = self.zig_library.as_deref().map(zig::as_clang).unwrap_or_default();
        let spawn = |args: &[OsString]| spawn(&self.path, &[&leading, args].concat(), input, files);
        let result = if self.reports_files {
            let own = self.c_library.as_deref().or(self.zig_library.as_deref());
            let result = reported::run(args, input, own, spawn);
            if let Ok(Finished { accesses: Some(accesses), .. }) = &result {
                inputs::add_reported_run(&self.path, accesses);
                return result;
            }
            // A run that fails reports nothing. Either nothing is cached, or the caller corrects
            // libtgrt's part of the input and runs again, which reports the same files.
            if result.as_ref().is_ok_and(|finished| finished.exit.failed()) {
                return result;
            }
            result
        } else if self.can_start_early && files.is_empty() {
            spare::run(&self.path, args, input, || spawn(args))
        } else {
            spawn(args)
        };
        record(&self.path, args, input, result)
    }

    /// Identifies a compiler from its predefined macros.
    pub(super) fn probe(path: PathBuf, arch: Arch) -> Result<Self> {
        inputs::add_file(&path);
        let zig_library = zig::library_of(&path);
        let mut args = zig_library.as_deref().map(zig::as_clang).unwrap_or_default();
        args.extend(["-v", "-dM", "-E", "-x", "c", "-"].map(OsString::from));
        let mut finished = spawn(&path, &args, &[], &[])?;
        let verbose = Verbose::take_from(&mut finished.log);
        let accesses = finished.accesses.as_ref();
        let reports_files = accesses.is_none()
            && verbose.is_some_and(|it| it.program.canonicalize().ok() == path.canonicalize().ok());
        let may_be_wrapper = accesses.is_none_or(|accesses| inputs::is_wrapper(&path, accesses));
        // Otherwise the program's own file identifies it, and is quicker to check than all it used.
        if may_be_wrapper && !reports_files {
            inputs::add_run(&path, &args, &[], accesses);
        }
        let macros = String::from_utf8_lossy(&finished.output);
        let value = |name: &str| {
            let defined =
                macros.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
            defined
                .filter(|&(defined, _)| defined == name)
                .find_map(|(_, value)| value.trim().parse::<u32>().ok())
        };
        let is_apple = value("__apple_build_version__").is_some();
        let clang = value("__clang_major__")
            .map(|major| if is_apple { llvm_in_xcode(major) } else { major });
        let Some(major) = clang.or(value("__GNUC__")).filter(|_| !finished.exit.failed()) else {
            return Err(
                failure(&path, &finished).context("the compiler is not a working clang or gcc")
            );
        };
        let is_default_arch = match arch {
            _ if System::HOST != System::Linux => false,
            Arch::X86_64 => value("__x86_64__").is_some(),
            Arch::Aarch64 => value("__aarch64__").is_some(),
            Arch::Accelerator(..) => false,
        };
        if clang.is_none() && !is_default_arch {
            let has_gcc = System::HOST == System::Linux && arch.family().is_none();
            let other = if has_gcc { format!(" or {}-gcc", arch.triple()) } else { String::new() };
            bail!(Unavailable, "{} cannot compile for {arch}; use clang{other}", path.display());
        }
        Ok(Self {
            is_clang: clang.is_some(),
            major,
            is_default_arch,
            can_start_early: clang.is_some() && !may_be_wrapper && zig_library.is_none(),
            reports_files,
            identity: blake3::hash(&finished.output).as_bytes().into(),
            c_library: None,
            zig_library,
            path,
        })
    }

    /// Fails if this clang was built without the accelerator `arch`, as Apple's is.
    pub(super) fn check_target(self, arch: Arch) -> Result<Self> {
        let Some(family) = arch.family() else { return Ok(self) };
        let args = format!("--target={} -nogpulib -w -S -o - -x ir -", family.triple);
        let args = Vec::from_iter(args.split(' ').map(OsString::from));
        let finished = spawn(&self.path, &args, &[], &[])?;
        if finished.log.contains("No available targets") {
            bail!(Unavailable, "{} was built without support for {arch}", self.path.display());
        }
        Ok(self)
    }
}

/// The oldest version of LLVM that a major version of Apple's clang is based on.
fn llvm_in_xcode(major: u32) -> u32 {
    match major {
        ..=13 => major.saturating_sub(3),
        14 => 14,
        15 | 16 => major + 1,
        17 => 19,
        _ => major,
    }
}
