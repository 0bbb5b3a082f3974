//! Finds lld, the only packaged linker for Hexagon, and runs it on objects in memory.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::compile::elf;
use crate::compile::toolchain::{self, Toolchain};
use crate::error::{Result, error};
use crate::os::process;

pub const SCRIPT: &str = include_str!("library.ld");

pub struct Linker(PathBuf);

impl Linker {
    /// Prefers the one that came with `clang`.
    pub fn find(clang: &Toolchain) -> Result<Self> {
        let beside = clang.path.canonicalize().map(|path| path.with_file_name("ld.lld").into());
        let names = [format!("ld.lld-{}", clang.major), "ld.lld".into()].map(OsString::from);
        let found = beside.into_iter().chain(names).find_map(|name| process::find_program(&name));
        let found = found.or_else(|| toolchain::versions_of("ld.lld").into_iter().next());
        found.map(Self).ok_or_else(|| {
            error!(
                Unavailable,
                "Hexagon code needs the linker ld.lld, which is neither beside {} nor on PATH; install lld",
                clang.path.display()
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn program(&self, object: &[u8]) -> Result<Vec<u8>> {
        self.run(&["-static"], object, &[])
    }

    /// Links all of `kernels` and what it uses of `others`, leaving room for the table.
    pub fn library(
        &self,
        kernels: &[u8],
        others: &[Arc<[u8]>],
        table_size: usize,
    ) -> Result<Vec<u8>> {
        let script = SCRIPT.replace("TABLE_SIZE", &table_size.to_string());
        let files = [script.as_bytes()].into_iter().chain(others.iter().map(|object| &**object));
        let files: Vec<_> = files.collect();
        let paths: Vec<_> = (0..files.len()).map(process::file_path).collect();
        let options = [
            "-shared",
            "--gc-sections",
            "--hash-style=sysv",
            "-znorelro",
            "-zmax-page-size=4096",
            "--script",
        ];
        let args: Vec<_> = options.into_iter().chain(paths.iter().map(String::as_str)).collect();
        self.run(&args, kernels, &files)
    }

    fn run(&self, args: &[&str], object: &[u8], files: &[&[u8]]) -> Result<Vec<u8>> {
        let common = [process::INPUT_PATH, "--strip-debug", "--threads=1", "-o", "-"];
        let args: Vec<_> = common.iter().chain(args).map(OsString::from).collect();
        let finished = toolchain::run_with_files(&self.0, &args, &[object], files)?;
        if finished.exit.failed() || !elf::is_elf(&finished.output) {
            return Err(toolchain::failure(&self.0, &finished));
        }
        Ok(finished.output)
    }
}
