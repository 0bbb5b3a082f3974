//! Keeps C for x86-64 free of the aligned vector instructions, which would crash the process when a
//! buffer view is misaligned.
//!
//! Few objects contain any, so each is compiled normally, scanned, and recompiled only if needed.
//! With clang, the recompile goes through the [`unaligned`] pass. gcc exposes no IR, so assembler
//! macros replace the instructions instead.

use object::{Object, ObjectSection, SectionKind};

use crate::backend::cpu::systems::Input;
use crate::compile::c::Job;
use crate::compile::elf::{self, Aligned, Origin};
use crate::compile::passes::{alignment, generate_code, optimised_ir, unaligned, with_target};
use crate::compile::target::Arch;
use crate::compile::{Binary, CompileOptions, Format, Target};
use crate::error::Result;

/// The largest alignment that any x86-64 instruction needs.
const WIDEST: u64 = 64;

/// Each aligned move, with its unaligned equivalent. Both also have an AVX form that starts with
/// `v`.
const MOVES: [(&str, &str); 9] = [
    ("movaps", "movups"),
    ("movapd", "movupd"),
    ("movdqa", "movdqu"),
    ("movdqa32", "movdqu32"),
    ("movdqa64", "movdqu64"),
    ("movntps", "movups"),
    ("movntpd", "movups"),
    ("movntdq", "movups"),
    ("movntdqa", "movups"),
];

/// Returns `binary`, which `job` compiled from `input`, or an equivalent that accepts any
/// alignment. If the caller set `buffer_alignment`, launches check that instead, and the code is
/// left as it is.
pub fn remove(
    binary: Binary,
    job: &Job<'_>,
    (target, input): (&Target, &Input),
    options: &CompileOptions,
) -> Result<Binary> {
    if target.arch() != Arch::X86_64 || options.buffer_alignment != 0 || !may_fault(&binary)? {
        return Ok(binary);
    }
    if !job.toolchain.is_clang {
        let source = [assembler_macros().as_bytes(), &input.source].concat();
        let object = Job::new(target, &source, &input.flags, &[])?.run()?;
        return elf::to_binary(&object, 0, Origin::Ours);
    }
    let ir = optimised_ir(job)?;
    let (relaxed, mut entries) = (unaligned::allow(&ir), binary.entries().to_vec());
    // Some accesses have no unaligned form. Record their alignment, so that a launch can check it.
    alignment::require(&mut entries, &relaxed, unaligned::STRICT, WIDEST);
    let flags = with_target(job, target, &input.flags).into_iter();
    let object = match relaxed == ir {
        true => binary.code(Format::Elf)?.into(),
        false => generate_code(&job.toolchain, flags, &relaxed)?.output,
    };
    Binary::new(binary.target(), 0, &entries, &[(Format::Elf, &object)])
}

fn assembler_macros() -> String {
    let define = |(from, to): &(&str, &str)| {
        ["", "v"].map(|v| format!(r".macro {v}{from} all:vararg\n{v}{to} \\all\n.endm\n")).concat()
    };
    format!(
        "__asm__(\"{}\");\n#line 1 \"<source>\"\n",
        MOVES.iter().map(define).collect::<String>()
    )
}

/// Whether the code may contain an aligned access. It tries every byte offset instead of decoding
/// instructions, so it has false positives but no false negatives.
fn may_fault(binary: &Binary) -> Result<bool> {
    let aligned = Aligned::new(binary.code(Format::Elf)?);
    let (file, _) = aligned.parse()?;
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let has_avx = binary.target().contains("+avx");
    Ok(code.filter_map(|section| section.data().ok()).any(|code| {
        (0..code.len())
            .any(|at| is_aligned_move(&code[at..]) || !has_avx && is_packed_sse(code, at))
    }))
}

/// Whether `code` starts with a VEX or EVEX move that needs its memory operand aligned.
fn is_aligned_move(code: &[u8]) -> bool {
    let (map, prefix, has_high_base, rest) = match code {
        [0xc5, last, rest @ ..] => (1, last & 3, false, rest),
        [0xc4, first, last, rest @ ..] => (first & 31, last & 3, first & 0x20 == 0, rest),
        [0x62, first, second, _, rest @ ..] => (first & 7, second & 3, first & 0x20 == 0, rest),
        _ => return false,
    };
    let [opcode, operand @ ..] = rest else { return false };
    matches!(
        (map, prefix, opcode),
        (1, 0 | 1, 0x28 | 0x29 | 0x2b) | (1, 1, 0x6f | 0x7f | 0xe7) | (2, 1, 0x2a)
    ) && may_be_in_buffer(operand, has_high_base)
}

/// Whether a packed SSE instruction with a memory operand starts at `at`. Without AVX, even
/// arithmetic needs that operand aligned.
fn is_packed_sse(code: &[u8], at: usize) -> bool {
    let operand = match &code[at..] {
        [0x0f, 0x38 | 0x3a, _, operand @ ..]
        | [
            0x0f,
            0x14 | 0x15 | 0x28 | 0x29 | 0x2b | 0x51..=0x7f | 0xc2 | 0xc6 | 0xd0..,
            operand @ ..,
        ] => operand,
        _ => return false,
    };
    // The byte before may be a REX prefix, whose low bit extends the base register.
    may_be_in_buffer(operand, code[..at].last().is_some_and(|byte| byte & 0xf1 == 0x41))
}

/// Whether a ModRM byte and what follows name memory other than the stack or a constant.
fn may_be_in_buffer(operand: &[u8], has_high_base: bool) -> bool {
    match *operand {
        [] | [0xc0..=0xff, ..] => false,
        [modrm, ..] if modrm & 0xc7 == 0x05 => false,
        [modrm, sib, ..] if modrm & 7 == 4 && sib & 7 == 4 => has_high_base,
        _ => true,
    }
}
