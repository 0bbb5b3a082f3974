//! Makes vector accesses work at any address, on CPUs.
//!
//! x86-64 has aligned vector moves, which fault on a misaligned address and are no faster than the
//! unaligned ones. Compilers use them wherever a type implies the alignment, for example after a
//! cast to a pointer to vectors.

use super::text::{Line, stated_alignment};

/// The smallest alignment that an x86-64 instruction can require.
pub const STRICT: u64 = 16;

/// Lowers the alignment of every plain vector load, store and copy in `ir` to 1. `ir` may be
/// hand-written, so its line numbers are preserved for error messages.
pub fn allow(ir: &str) -> String {
    ir.split_inclusive('\n').map(|line| allow_line(line).unwrap_or_else(|| line.into())).collect()
}

fn allow_line(text: &str) -> Option<String> {
    let is_candidate = ["load ", "store ", "@llvm.mem"].iter().any(|word| text.contains(word));
    let code = text.split(';').next().filter(|_| is_candidate)?.trim_end();
    let indented = format!("  {}", code.trim_start());
    let line = Line::parse(&indented)?;
    let is_copy = line.call().is_some_and(|(callee, _)| callee.starts_with("@llvm.mem"));
    // Atomic and streaming accesses have no unaligned form.
    let is_plain = matches!(line.opcode, "load" | "store")
        && !line.rest.starts_with("atomic ")
        && !line.rest.contains("!nontemporal");
    let changed = match line.operands()[..] {
        // A vector access with no `align` assumes the vector's size.
        [value, _] if is_plain && value.contains('<') => format!("{code}, align 1"),
        _ if is_plain || is_copy => without_strict_alignments(code),
        _ => return None,
    };
    Some(changed + &text[code.len()..])
}

fn without_strict_alignments(line: &str) -> String {
    let mut parts = line.split(" align ");
    let first = String::from(parts.next().unwrap_or_default());
    parts.fold(first, |line, part| match stated_alignment(&format!("align {part}")) {
        Some(STRICT..) => line + " align 1" + part.trim_start_matches(|c: char| c.is_ascii_digit()),
        _ => line + " align " + part,
    })
}
