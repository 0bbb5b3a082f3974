//! The processes that run LLVM: one for each thread that is compiling.

use super::library::Library;
use crate::compile::cache::inputs;
use crate::compile::helpers::Helper;
use crate::error::Result;
use crate::os::resident::Answer;

/// The kinds of request, as in `helper/main.c`.
pub const DESCRIBE: u32 = 0;
pub const COMPILE: u32 = 1;

/// Its arguments are libraries, of which it loads the first that is usable.
pub static HELPER: Helper = Helper {
    name: "LLVM",
    label: c"tgrt-llvm",
    program: include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-llvm")),
};

/// Puts a request to a helper that has `library` loaded.
pub fn ask(library: &Library, request: &[&[u8]]) -> Result<Answer> {
    let answer = HELPER.ask(&library.path, &[library.path.clone().into()], request)?;
    inputs::add_run(&library.path, &[], &[], answer.accesses.as_ref());
    Ok(answer)
}
