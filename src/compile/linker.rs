//! Finds lld, and runs it on objects in memory. It is the only packaged linker for accelerators.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::search::PIP_ADVICE;
use super::target::Arch;
use super::toolchain::{self, Toolchain};
use super::{elf, zig};
use crate::error::{Result, error};
use crate::os::accesses::Accesses;
use crate::os::{System, process};

pub struct Linker {
    path: PathBuf,
    is_zig: bool,
}

impl Linker {
    /// Finds `ld.lld`, preferring the one that was installed with `clang`. Zig's comes last.
    pub fn find(clang: &Toolchain, arch: Arch) -> Result<Self> {
        if clang.zig_library.is_some() {
            return Ok(Self { path: clang.path.clone(), is_zig: true });
        }
        let beside = clang.path.canonicalize().map(|path| path.with_file_name("ld.lld").into());
        let names = [format!("ld.lld-{}", clang.major), "ld.lld".into()].map(OsString::from);
        let found = beside.into_iter().chain(names).find_map(|name| process::find_program(&name));
        let found = match found {
            None => toolchain::versions_of("ld.lld")?.into_iter().next(),
            found => found,
        };
        let found = found.map(|path| Self { path, is_zig: false });
        found.or_else(|| Some(Self { path: zig::find()?, is_zig: true })).ok_or_else(|| {
            error!(
                Unavailable,
                "code for {arch} needs the linker ld.lld, which is neither beside {} nor on PATH; install lld, or {PIP_ADVICE}",
                clang.path.display()
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn run(&self, args: &[&str], object: &[u8], files: &[&[u8]]) -> Result<Vec<u8>> {
        let common = [process::INPUT_PATH, "--strip-debug", "--threads=1", "-o", "-"];
        // Where accesses cannot be recorded, lld is kept from reading any file but those given.
        let is_unrecorded = self.is_zig || System::HOST != System::Linux;
        let words = self.is_zig.then_some(&"ld.lld").into_iter().chain(&common).chain(args);
        let words = words.chain(is_unrecorded.then_some(&"--no-dependent-libraries"));
        let args: Vec<_> = words.map(OsString::from).collect();
        let mut result = toolchain::spawn(&self.path, &args, &[object], files);
        if is_unrecorded && let Ok(finished) = &mut result {
            finished.accesses = Some(Accesses::default());
        }
        let finished = toolchain::record(&self.path, &args, &[object], result)?;
        if finished.exit.failed() || !elf::is_elf(&finished.output) {
            return Err(toolchain::failure(&self.path, &finished));
        }
        Ok(finished.output)
    }
}
