//! Turns an object into text with whichever disassembler is installed.

use std::ffi::OsString;

use super::toolchain;
use crate::error::{Result, error};
use crate::os::process;

/// Disassembles an ELF file for the named `target`. `flags` are extra arguments for the disassembler.
pub fn object(code: &[u8], target: &str, flags: &[&str]) -> Result<String> {
    let arch = target.split('+').next().unwrap_or_default().replace('-', "_");
    let unversioned =
        ["llvm-objdump".into(), format!("{arch}-linux-gnu-objdump"), "objdump".into()];
    let unversioned =
        unversioned.iter().filter_map(|name: &String| process::find_program(name.as_ref()));
    let args =
        ["--disassemble", "--reloc", "--no-show-raw-insn", process::INPUT_PATH].map(OsString::from);
    let args: Vec<_> = args.into_iter().chain(flags.iter().map(OsString::from)).collect();
    let mut refusals = String::new();
    for tool in toolchain::versions_of("llvm-objdump")?.into_iter().chain(unversioned) {
        let finished = toolchain::run(&tool, &args, &[code]);
        let listing = finished.and_then(|finished| {
            let text = String::from_utf8_lossy(&finished.output);
            // Skip the first lines, which only give the name of the in-memory file.
            let listing =
                text.split_once("file format").and_then(|(_, rest)| rest.split_once('\n'));
            let listing = listing
                .filter(|_| !finished.exit.failed())
                .map(|(_, listing)| listing.trim_start().to_owned());
            listing.ok_or_else(|| toolchain::failure(&tool, &finished))
        });
        match listing {
            Ok(listing) => return Ok(listing),
            Err(error) => refusals += &format!("\n{error}"),
        }
    }
    Err(error!(
        Unavailable,
        "no disassembler for {arch} was found on PATH (tried llvm-objdump and objdump); install llvm or binutils{refusals}"
    ))
}
