//! The processes that run LLVM: one for each thread that is compiling.

use std::path::Path;

use crate::compile::cache::inputs;
use crate::compile::helpers::Helper;
use crate::error::Result;
use crate::os::helper::Answer;

/// The kinds of request, as in `helper/main.c`.
pub const DESCRIBE: u32 = 0;
pub const COMPILE: u32 = 1;

/// The helper's arguments are libraries, and it loads the first usable one.
pub static HELPER: Helper = Helper {
    name: "LLVM",
    label: c"tgrt-llvm",
    program: include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-llvm")),
};

/// Sends a request to a helper that has loaded `library`.
pub fn ask(library: &Path, request: &[&[u8]]) -> Result<Answer> {
    let answer = HELPER.ask(library, &[library.into()], request)?;
    inputs::add_run(library, &[], &[], answer.accesses.as_ref());
    Ok(answer)
}
