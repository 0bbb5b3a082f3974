//! Puts the fast-math flags that the build options allow on the source's own arithmetic.
//!
//! clang's options would also put them on the built-in functions, which depend on exact arithmetic.

use super::options::Math;
use crate::compile::passes::text::Line;

/// Marks the built-in functions in clang's IR, because a pragma puts them in this section. The
/// comma makes the name valid for Apple's targets.
pub const BUILT_IN_SECTION: &str = " section \"built,in\"";

/// LLVM's flags for `math`, each after a space.
///
/// `ninf` is never set. It gains almost nothing, and real kernels that are built with
/// `-cl-finite-math-only` start a maximum at `-INFINITY`.
pub fn flags(math: Math) -> String {
    let all = [
        (math.contract, " contract"),
        (math.no_signed_zeros, " nsz"),
        (math.finite, " nnan"),
        (math.relaxed, " reassoc arcp afn"),
    ];
    all.into_iter().filter_map(|(is_set, flags)| is_set.then_some(flags)).collect()
}

/// If `text` is floating-point arithmetic, returns it with `flags`.
pub fn with_flags(text: &str, flags: &str) -> Option<String> {
    let line = Line::parse(text).filter(|_| !flags.is_empty())?;
    let is_arithmetic = matches!(line.opcode, "fadd" | "fsub" | "fmul" | "fdiv" | "fneg" | "fcmp")
        || line.rest.contains(" @llvm.fmuladd.");
    let through_opcode = text.strip_suffix(line.rest).filter(|_| is_arithmetic)?.trim_end();
    Some(format!("{through_opcode}{flags} {}", line.rest))
}
