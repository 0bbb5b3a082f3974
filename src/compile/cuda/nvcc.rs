//! Compiles with nvcc, where there is no NVRTC.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Code;
use super::sm::Sm;
use crate::compile::cache::Made;
use crate::compile::vendor::search::Compiler;
use crate::compile::{depfile, toolchain};
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::process::{self, Finished};

/// Asks the program which architectures it knows.
pub fn describe(path: PathBuf) -> Result<Compiler> {
    // It finds its parts relative to the name that it is run by.
    let real = path.canonicalize().ok().filter(|real| real.ends_with("nvcc"));
    let path = real.unwrap_or(path);
    let finished = toolchain::run(&path, &["--list-gpu-code".into()], &[])?;
    let names = String::from_utf8_lossy(&finished.output);
    let architectures: Vec<_> = names.lines().filter_map(Sm::parse).map(|sm| sm.number).collect();
    if architectures.is_empty() {
        return Err(toolchain::failure(&path, &finished));
    }
    Ok(Compiler { path, is_program: true, architectures })
}

pub fn compile(
    program: &Path,
    source: &[u8],
    args: &[OsString],
    wants_cubin: bool,
) -> Result<Made<Code>> {
    let is_special = |byte: &u8| b"$`\"\\;&|\n".contains(byte);
    if let Some(flag) = args.iter().find(|flag| flag.as_bytes().iter().any(is_special)) {
        bail!(
            InvalidArgument,
            "nvcc would let a shell interpret the flag {flag:?}; install NVRTC, which takes flags as they are"
        );
    }
    let input = [b"#line 1 \"<source>\"\n", source, b"\n"];
    let listing = ["-ptx", "-MD", "-MT", "kernel", "-MF", process::SIDE_OUTPUT_PATH];
    let ptx = run(program, args, &listing, &input)?;
    if !ptx.log.is_empty() {
        log!(Warn, "{} says:\n{}", program.display(), ptx.log);
    }
    let cubin = match wants_cubin {
        true => run(program, args, &["-cubin"], &input)?.output,
        false => Vec::new(),
    };
    let mut headers = depfile::prerequisites(&ptx.side_output);
    if let Some(headers) = &mut headers {
        headers.retain(|file| file != Path::new(process::INPUT_PATH) && file != "<source>");
    }
    // A header that seems absent has a name that the list could not spell.
    let headers = headers.filter(|files| files.iter().all(|file| file.exists()));
    // The list leaves out files of further options.
    let names_options = |flag: &OsString| {
        ["-optf", "--options-file"].iter().any(|name| flag.as_bytes().starts_with(name.as_bytes()))
    };
    let headers = headers.filter(|_| !args.iter().any(names_options));
    Ok((Code { ptx: ptx.output, cubin }, headers))
}

fn run(program: &Path, args: &[OsString], mode: &[&str], input: &[&[u8]]) -> Result<Finished> {
    let files = ["-x", "cu", "-o", process::OUTPUT_PATH, process::INPUT_PATH];
    let fixed = mode.iter().chain(&files).map(OsString::from);
    let args: Vec<_> = args.iter().cloned().chain(fixed).collect();
    let finished = toolchain::run(program, &args, input)?;
    if finished.exit.failed() || finished.output.is_empty() {
        return Err(toolchain::failure(program, &finished));
    }
    Ok(finished)
}
