//! The one way from optimised IR to Hexagon code, for C, OpenCL C and libtgrt's own routines.

use std::ffi::OsString;

use super::stack::{self, Frames};
use super::{arrays, repairs};
use crate::compile::c::Job;
use crate::compile::passes;
use crate::error::Result;
use crate::os::process;

/// With several instructions to a packet, large kernels have given wrong results under qemu 7.2.
pub const NO_PACKETS: &str = "-mno-packets";

/// A relocatable object whose code checks the stack.
pub struct Code {
    pub bytes: Vec<u8>,
    pub frames: Frames,
}

impl Code {
    /// `flags` are the target's, and any of the caller's.
    pub fn from_ir(job: &Job<'_>, flags: Vec<OsString>, ir: &str) -> Result<Self> {
        let checked = stack::add_checks(&arrays::move_out_of_frames(ir, job.toolchain.major < 15));
        let finished = generate(job, flags, &checked)?;
        let frames = Frames::read(ir, &String::from_utf8_lossy(&finished.side_output));
        Ok(Self { bytes: finished.output, frames })
    }
}

/// Repairs `ir` and generates its code. The side output has the sizes of its frames.
pub fn generate(job: &Job<'_>, flags: Vec<OsString>, ir: &str) -> Result<process::Finished> {
    let usage = ["-Xclang", "-stack-usage-file", "-Xclang", process::SIDE_OUTPUT_PATH];
    // The first pass takes a product that has wrapped, and is then shifted, for a widening one. The
    // second gains nothing without packets, and in LLVM 15 has stored wrong values.
    let unsound = ["-mllvm", "-hexagon-vector-combine=false", "-mllvm", "-enable-pipeliner=false"];
    let own = [NO_PACKETS].into_iter().chain(usage).chain(unsound).map(OsString::from);
    let expansions = passes::wide_integer_flags(&job.toolchain).iter().map(OsString::from);
    passes::generate_code(&job.toolchain, own.chain(expansions).chain(flags), &repairs::apply(ir))
}
