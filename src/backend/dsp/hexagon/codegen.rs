//! Generates Hexagon code from optimised IR. C, OpenCL C and libtgrt's own routines all use this.

use std::ffi::OsString;

use super::stack::{self, Frames};
use super::{arrays, workarounds};
use crate::compile::c::Job;
use crate::compile::passes;
use crate::error::Result;
use crate::os::process;

/// Puts one instruction in each VLIW packet. With several in a packet, large kernels give wrong
/// results under qemu 7.2.
pub const NO_PACKETS: &str = "-mno-packets";

/// A relocatable object whose code checks the stack.
pub struct Code {
    pub bytes: Vec<u8>,
    pub frames: Frames,
}

impl Code {
    /// Adds stack checks to `ir`, and generates code. `flags` are the target's flags, then the
    /// caller's.
    pub fn from_ir(job: &Job<'_>, flags: Vec<OsString>, ir: &str) -> Result<Self> {
        let checked = stack::add_checks(&arrays::move_out_of_frames(ir, job.toolchain.major < 15));
        let finished = generate(job, flags, &checked)?;
        let frames = Frames::read(ir, &String::from_utf8_lossy(&finished.side_output));
        Ok(Self { bytes: finished.output, frames })
    }
}

/// LLVM's options that turn off the parts of it that miscompile.
const UNSOUND: [&str; 3] = [
    // It mistakes a wrapped product that is then shifted for a widening multiplication.
    "-hexagon-vector-combine=false",
    // It stores wrong values in LLVM 15, and gains nothing without packets.
    "-enable-pipeliner=false",
    // With it, LLVM 19 may spill a register pair of which one half is stale over the live value.
    "-enable-subreg-liveness=false",
];

/// Applies the workarounds to `ir` and generates code. The side output is the stack usage report.
pub fn generate(job: &Job<'_>, flags: Vec<OsString>, ir: &str) -> Result<process::Finished> {
    let usage = ["-Xclang", "-stack-usage-file", "-Xclang", process::SIDE_OUTPUT_PATH];
    let unsound = UNSOUND.into_iter().flat_map(|option| ["-mllvm", option]);
    let own = [NO_PACKETS].into_iter().chain(usage).chain(unsound).map(OsString::from);
    let expansions = passes::wide_integer_flags(&job.toolchain).iter().map(OsString::from);
    passes::generate_code(
        &job.toolchain,
        own.chain(expansions).chain(flags),
        &workarounds::apply(ir),
    )
}
