//! Finds lld, and runs it on objects in memory. It is the only packaged linker for accelerators.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::elf;
use super::target::Arch;
use super::toolchain::{self, Toolchain};
use crate::error::{Result, error};
use crate::os::process;

pub struct Linker(PathBuf);

impl Linker {
    /// Finds `ld.lld`, preferring the one that was installed with `clang`.
    pub fn find(clang: &Toolchain, arch: Arch) -> Result<Self> {
        let beside = clang.path.canonicalize().map(|path| path.with_file_name("ld.lld").into());
        let names = [format!("ld.lld-{}", clang.major), "ld.lld".into()].map(OsString::from);
        let found = beside.into_iter().chain(names).find_map(|name| process::find_program(&name));
        let found = match found {
            None => toolchain::versions_of("ld.lld")?.into_iter().next(),
            found => found,
        };
        found.map(Self).ok_or_else(|| {
            error!(
                Unavailable,
                "code for {arch} needs the linker ld.lld, which is neither beside {} nor on PATH; install lld",
                clang.path.display()
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn run(&self, args: &[&str], object: &[u8], files: &[&[u8]]) -> Result<Vec<u8>> {
        let common = [process::INPUT_PATH, "--strip-debug", "--threads=1", "-o", "-"];
        let args: Vec<_> = common.iter().chain(args).map(OsString::from).collect();
        let finished = toolchain::run_with_files(&self.0, &args, &[object], files)?;
        if finished.exit.failed() || !elf::is_elf(&finished.output) {
            return Err(toolchain::failure(&self.0, &finished));
        }
        Ok(finished.output)
    }
}
