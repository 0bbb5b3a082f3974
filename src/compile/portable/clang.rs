//! Runs clang on the IR of an OpenCL C program, with the same target flags at every stage.

use std::ffi::OsString;

use crate::compile::c::Job;
use crate::compile::{Target, toolchain};
use crate::error::Result;

/// The compiler and the target of one compile.
pub struct Clang<'a> {
    pub job: Job<'a>,
    pub target: &'a Target,
    /// The flags that select the target.
    pub machine_flags: Vec<OsString>,
}

impl Clang<'_> {
    /// Compiles `ir` at `-O3`, and returns clang's output. `flags` choose the kind of output, and
    /// may override the optimisation level.
    pub fn compile_ir(&self, ir: &str, flags: &[&str]) -> Result<Vec<u8>> {
        let fixed = ["-w", "-fno-crash-diagnostics", "-o", "-", "-x", "ir", "-"];
        let mut args = self.machine_flags.clone();
        args.extend(["-O3"].iter().chain(flags).chain(&fixed).map(OsString::from));
        let path = &self.job.toolchain.path;
        let finished = self.job.toolchain.run(&args, &[ir.as_bytes()], &[])?;
        if finished.exit.failed() || finished.output.is_empty() {
            return Err(toolchain::failure(path, &finished).context("after lowering OpenCL C"));
        }
        Ok(finished.output)
    }
}
