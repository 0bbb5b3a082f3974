//! Links the shared object, with the layout that the DSP's loader requires.

use std::sync::Arc;

use crate::compile::linker::Linker;
use crate::error::Result;
use crate::os::process;

pub const SCRIPT: &str = include_str!("library.ld");

/// Links all of the object `kernels` with the parts of `others` that it uses, and reserves
/// `table_size` bytes for the kernel table.
pub fn library(
    linker: &Linker,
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
    linker.run(&args, kernels, &files)
}
