//! Compiles C to a relocatable object, with clang or gcc.

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use super::cache::Key;
use super::cpu_features::Feature;
use super::reported::HEADER_FOLDER;
use super::target::Arch;
pub use super::target_flags::target_flags;
use super::toolchain::{self, Toolchain};
use super::{Target, elf, reported, search, zig};
use crate::error::{Error, Result, error};
use crate::log::log;
use crate::os::{self, System, process};

/// A header that libtgrt supplies: its name and its text.
pub type Header = (&'static str, &'static str);

/// One run of the C compiler: the program, its arguments and its input.
pub struct Job<'a> {
    pub toolchain: Toolchain,
    arch: Arch,
    args: Vec<OsString>,
    source: &'a [u8],
    headers: &'a [Header],
}

impl<'a> Job<'a> {
    /// Only clang can be given `headers`. They are searched last.
    pub fn new(
        target: &Target,
        source: &'a [u8],
        flags: &'a [OsString],
        headers: &'a [Header],
    ) -> Result<Self> {
        Ok(Self::with(search::find(target.arch(), 0)?, target, source, flags, headers))
    }

    /// As [`new`](Self::new), with a compiler that the caller has chosen.
    pub(super) fn with(
        mut toolchain: Toolchain,
        target: &Target,
        source: &'a [u8],
        flags: &'a [OsString],
        headers: &'a [Header],
    ) -> Self {
        toolchain.reports_files &= reported::flags::name_no_files(flags);
        let mut args = arguments(&toolchain, target, flags);
        args.extend(c_library(&mut toolchain, target, flags));
        if !headers.is_empty() {
            let overlay = process::file_path(headers.len());
            args.extend(
                ["-idirafter", HEADER_FOLDER, "-ivfsoverlay", &overlay].map(OsString::from),
            );
        }
        Self { toolchain, arch: target.arch(), args, source, headers }
    }

    /// A cache key of everything that affects the object, other than the files that the compiler
    /// uses.
    pub fn key(&self, kind: &str) -> Key {
        let mut key = Key::new(kind);
        key.add(self.toolchain.path.as_os_str().as_encoded_bytes()).add(&self.toolchain.identity);
        key.add(self.source);
        key.add_each(&self.args);
        for (name, text) in self.headers {
            key.add(name).add(text);
        }
        if self.args.iter().any(|arg| arg.as_encoded_bytes().ends_with(b"=native")) {
            key.add(os::cpu::model().to_le_bytes()).add(Target::native().to_string());
        }
        key
    }

    /// Makes the relocatable object.
    pub fn run(&self) -> Result<Vec<u8>> {
        self.run_with(&[], elf::is_elf)
    }

    /// Runs the compiler with `extra` arguments, which ask for output that `is_usable` recognises.
    pub fn run_with(&self, extra: &[&str], is_usable: fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        let (started, compiler, mut args) =
            (Instant::now(), &self.toolchain.path, self.args.clone());
        args.extend(extra.iter().map(OsString::from));
        // Binaries are distributed, so they must not record the working folder.
        if self.toolchain.is_clang {
            args.push("-fdebug-compilation-dir=.".into());
        } else if let Ok(here) = std::env::current_dir() {
            args.push(
                [OsString::from("-fdebug-prefix-map="), here.into(), "=.".into()]
                    .into_iter()
                    .collect(),
            );
        }
        let (prologue, overlay) = (prologue(self.arch), overlay(self.headers));
        let files = self.headers.iter().map(|&(_, text)| text).chain(overlay.as_deref());
        let files: Vec<_> = files.map(str::as_bytes).collect();
        let input = [prologue.as_bytes(), self.source, b"\n"];
        let finished = self.toolchain.run(&args, &input, &files)?;
        // gcc leaves an object even when it fails, so without an exit status only its log shows
        // failure.
        let logged_error = finished.exit == process::Exit::Unknown && reports_error(&finished.log);
        if finished.exit.failed() || logged_error || !is_usable(&finished.output) {
            return Err(toolchain::failure(compiler, &finished));
        }
        if !finished.log.is_empty() {
            log!(Warn, "{} says:\n{}", compiler.display(), finished.log);
        }
        log!(Info, "compiled {} bytes of C in {:.1?}", self.source.len(), started.elapsed());
        Ok(finished.output)
    }

    /// The error for an object that cannot be read.
    pub fn unusable(&self, cause: Error) -> Error {
        error!(Compile, "{} made an unusable object: {cause}", self.toolchain.path.display())
    }
}

/// A clang VFS overlay that maps each in-memory file to a header in [`HEADER_FOLDER`].
fn overlay(headers: &[Header]) -> Option<String> {
    let files = headers.iter().enumerate().map(|(index, (name, _))| {
        // The overlay is in the same folder as the files, which on Windows is not known yet.
        let path = process::file_path(index);
        let contents = Path::new(&path).file_name().unwrap_or_default().display();
        format!("{{type: file, name: {HEADER_FOLDER}/{name}, external-contents: '{contents}'}}")
    });
    let files = files.reduce(|list, file| list + ", " + &file)?;
    Some(format!(
        "{{version: 0, overlay-relative: true, use-external-names: false, roots: [{files}]}}"
    ))
}

/// Whether a line of `log` is an error, as opposed to a warning or quoted source that mentions one.
fn reports_error(log: &str) -> bool {
    let severities =
        ["error", "Error", "fatal error", "internal compiler error", "sorry, unimplemented"];
    log.lines().filter(|line| !line.starts_with(char::is_whitespace)).any(|line| {
        let fields = line.split(": ").skip(1);
        fields
            .take_while(|field| !matches!(*field, "warning" | "note"))
            .any(|field| severities.contains(&field))
    })
}

/// Source that records in the object which CPU features are enabled, including by the caller's
/// flags. It then resets the line number, so that diagnostics match the caller's source.
fn prologue(arch: Arch) -> String {
    let record = |feature: &Feature| {
        format!("#ifdef {}\n\".ascii \\\"+{}\\\"\\n\"\n#endif\n", feature.macro_name, feature.name)
    };
    let records: String = arch.features().iter().map(record).collect();
    format!(
        "__asm__(\".pushsection {}\\n\"\n{records}\".popsection\");\n#line 1 \"<source>\"\n",
        elf::FEATURES_SECTION
    )
}

/// The flags that supply zig's C library headers, if the compiler has none for `target` and the
/// caller's `flags` do not choose any.
fn c_library(toolchain: &mut Toolchain, target: &Target, flags: &[OsString]) -> Vec<OsString> {
    let chooses_headers = |flag: &OsString| {
        let starts = ["--sysroot", "-isysroot", "-nostdinc", "-nostdlibinc"];
        starts.iter().any(|start| flag.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    if target.arch().family().is_some() || flags.iter().any(chooses_headers) {
        return Vec::new();
    }
    // On Windows and macOS, clang does not come with any.
    let has_none = System::HOST != System::Linux
        || target_flags(toolchain, target, flags).iter().any(|flag| flag == "-nostdlibinc");
    let other = || has_none.then(|| zig::library_of(&zig::find()?))?;
    toolchain.c_library = toolchain.zig_library.clone().or_else(other);
    toolchain.c_library.iter().flat_map(|library| zig::c_library(library, target)).collect()
}

fn arguments(toolchain: &Toolchain, target: &Target, flags: &[OsString]) -> Vec<OsString> {
    let defaults = [
        "-O3",
        "-fPIC",
        "-fvisibility=hidden",
        // Otherwise `sqrtf` keeps a branch that stops its loop from vectorising.
        "-fno-math-errno",
        "-fno-stack-protector",
        "-fno-asynchronous-unwind-tables",
        // Otherwise a forgotten header silently turns floats into integers.
        "-Werror=implicit-function-declaration",
        "-fdiagnostics-color=never",
        "-pipe",
    ];
    let family: &[_] = match toolchain.is_clang {
        true => &["-fno-crash-diagnostics", "-o", "-"],
        false => &["-fno-var-tracking", "-gno-record-gcc-switches", "-o", process::OUTPUT_PATH],
    };
    // After the caller's flags, so that they cannot turn off the object code or its debug
    // information.
    let fixed = [
        "-g",
        "-gdwarf-5",
        "-gz=none",
        "-fno-debug-types-section",
        "-fno-lto",
        "-c",
        "-x",
        "c",
        "-",
    ];
    let before =
        defaults.into_iter().map(String::from).chain(target_flags(toolchain, target, flags));
    // Older clangs reject `-gno-split-dwarf`, so it is passed only when needed.
    let is_split = flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-gsplit-dwarf"));
    let unsplit = is_split.then_some(&"-gno-split-dwarf");
    let after = unsplit.into_iter().chain(family).chain(&fixed).map(OsString::from);
    before.map(OsString::from).chain(flags.iter().cloned()).chain(after).collect()
}
