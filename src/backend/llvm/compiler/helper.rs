//! The processes that run LLVM: one for each thread that is compiling.

use std::path::Path;

use crate::compile::cache::inputs;
use crate::compile::helpers::Helper;
use crate::error::Result;
use crate::os::accesses::Accesses;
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

/// Sends a request to a helper that has loaded `library`. The last part is the IR.
pub fn ask(library: &Path, request: &[&[u8]]) -> Result<Answer> {
    let answer = HELPER.ask(library, &[library.into()], request, || {
        request.last().is_some_and(|source| reads_no_file(source)).then(Accesses::default)
    })?;
    inputs::add_run(library, &[], &[], answer.accesses.as_ref());
    Ok(answer)
}

/// Only assembly can make LLVM read a file, with `.include` or `.incbin`. Escapes and macros can
/// disguise those, but not the keyword `asm`. LLVM also accepts bitcode, which is never UTF-8.
fn reads_no_file(source: &[u8]) -> bool {
    str::from_utf8(source).is_ok_and(|text| !text.contains("asm"))
}

#[test]
fn only_text_without_assembly_is_known_to_read_no_file() {
    assert!(reads_no_file(b"define void @f() { ret void }"));
    assert!(!reads_no_file(br#"module asm ".\69ncbin \22table\22""#));
    assert!(!reads_no_file(b"BC\xC0\xDE"));
}
