//! Compiles with nvcc, where there is no NVRTC.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Code;
use crate::backend::cuda::sm::Sm;
use crate::backend::gpu::compiler::installed::Compiler;
use crate::backend::gpu::compiler::rtc;
use crate::compile::cache::inputs;
use crate::compile::encoding::{Reader, Writer};
use crate::compile::helpers::Helper;
use crate::compile::toolchain;
use crate::error::{Result, bail};
use crate::log::log;
use crate::os;
use crate::os::process::{self, Finished};

/// Runs nvcc to list the architectures that it supports.
pub fn describe(path: PathBuf) -> Result<Compiler> {
    // nvcc finds its other programs relative to the path that it is run by, so resolve links.
    let real = path.canonicalize().ok().filter(|real| real.ends_with("nvcc"));
    let path = real.unwrap_or(path);
    let finished = run_supervised(&path, &["--list-gpu-code".into()], &[])?;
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
) -> Result<Code> {
    let is_special = |byte: &u8| b"$`\"\\;&|\n".contains(byte);
    if let Some(flag) = args.iter().find(|flag| flag.as_encoded_bytes().iter().any(is_special)) {
        bail!(
            InvalidArgument,
            "nvcc would let a shell interpret the flag {flag:?}; install NVRTC, which takes flags as they are"
        );
    }
    let input = [b"#line 1 \"<source>\"\n", source, b"\n"].concat();
    let ptx = run(program, args, "-ptx", &input)?;
    if !ptx.log.is_empty() {
        log!(Warn, "{} says:\n{}", program.display(), ptx.log);
    }
    let cubin = match wants_cubin {
        true => run(program, args, "-cubin", &input)?.output,
        false => Vec::new(),
    };
    Ok(Code { ptx: ptx.output, cubin })
}

fn run(program: &Path, args: &[OsString], mode: &str, input: &[u8]) -> Result<Finished> {
    let fixed = [mode, "-x", "cu", "-o", process::OUTPUT_PATH, process::INPUT_PATH];
    let args: Vec<_> = args.iter().cloned().chain(fixed.map(OsString::from)).collect();
    let finished = run_supervised(program, &args, input)?;
    if finished.exit.failed() || finished.output.is_empty() {
        return Err(toolchain::failure(program, &finished));
    }
    Ok(finished)
}

/// Runs nvcc on `input`, under a helper that removes its temporary files however it ends.
fn run_supervised(program: &Path, args: &[OsString], input: &[u8]) -> Result<Finished> {
    static HELPER: Helper = Helper { name: "nvcc", label: c"tgrt-rtc", program: rtc::PROGRAM };
    log!(Debug, "running {} {args:?}", program.display());
    let mut request = Writer::default();
    request.u32(rtc::RUN).bytes(input);
    request.list(&[&[program.into()], args].concat(), |writer, word| {
        _ = writer.bytes(word.as_encoded_bytes())
    });
    let mut answer = HELPER.ask_process(&mut HELPER.start(&[])?, &[&request.0])?;
    inputs::ignore_date_unless_named(&mut answer.accesses, input, args);
    inputs::add_run(program, args, input, answer.accesses.as_ref());
    let (exit, output) = match &answer.reply {
        Err(exit) => (*exit, Vec::new()),
        Ok(reply) => {
            let mut reader = Reader::new(reply, "reply");
            (os::helper::exit_from_status(reader.u32()?), reader.bytes()?.into())
        }
    };
    Ok(Finished { exit, output, side_output: Vec::new(), log: answer.log, accesses: None })
}
