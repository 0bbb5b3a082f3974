//! Analyses and rewrites of LLVM IR, which C and OpenCL C share.
//!
//! The passes work on the IR's text, so that they need only a clang program and no LLVM library.

pub mod alignment;
pub mod rotations;
pub mod text;
pub mod unaligned;

use std::ffi::OsString;

use super::c::{self, Job};
use super::toolchain::{self, Toolchain};
use super::{Target, elf};
use crate::error::Result;
use crate::os::process::Finished;

/// Part of the cache key of everything that is compiled through a pass. Increase it whenever a
/// change to a pass, or to its caller, changes the generated code.
pub const REVISION: &str = "15";

/// Compiles the job's C source to optimised IR.
pub fn optimised_ir(job: &Job<'_>) -> Result<String> {
    let is_ir = |output: &[u8]| output.starts_with(b"; ModuleID");
    let ir = job.run_with(&["-S", "-emit-llvm", "-Qunused-arguments"], is_ir)?;
    Ok(String::from_utf8_lossy(&ir).into())
}

/// The flags that select `target`, followed by `flags`.
pub fn with_target(job: &Job<'_>, target: &Target, flags: &[OsString]) -> Vec<OsString> {
    let machine = c::target_flags(&job.toolchain, target, flags).into_iter().map(OsString::from);
    machine.chain(flags.iter().cloned()).collect()
}

/// Generates a relocatable object from `ir`. The optimiser does not run, as it could undo a
/// rewrite.
pub fn generate_code(
    clang: &Toolchain,
    flags: impl Iterator<Item = OsString>,
    ir: &str,
) -> Result<Finished> {
    // The debug information is in the IR. `-g0` only cancels flags that would move it elsewhere.
    let fixed = "-Xclang -disable-llvm-passes -g0 -gz=none -fno-lto -w -Qunused-arguments \
                 -fdiagnostics-color=never -fno-crash-diagnostics -c -o - -x ir -";
    let defaults = ["-O3", "-fPIC"].map(OsString::from).into_iter();
    let args: Vec<_> = defaults.chain(flags).chain(fixed.split(' ').map(Into::into)).collect();
    let finished = clang.run(&args, &[ir.as_bytes()], &[])?;
    if finished.exit.failed() || !elf::is_elf(&finished.output) {
        return Err(toolchain::failure(&clang.path, &finished));
    }
    Ok(finished)
}

/// The flags that make clang expand division and conversion of integers wider than 64 bits inline,
/// for a target that has no runtime library to call.
pub fn wide_integer_flags(clang: &Toolchain) -> &'static [&'static str] {
    match clang.major {
        ..16 => &[],
        _ => &["-mllvm", "-expand-div-rem-bits=64", "-mllvm", "-expand-fp-convert-bits=64"],
    }
}
