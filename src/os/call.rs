//! Calls a C function whose signature is known only at run time.
//!
//! Its arguments come as a block of words in the order [integer registers, float registers, stack],
//! so a call is a few loads and a jump. A block that has only integers stops after them.

pub const INTEGERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
pub const FLOATS: usize = 8;
pub const REGISTERS: usize = INTEGERS + FLOATS;
/// Whether registers that were too few for a struct are lost to the arguments after it.
pub const SKIPS_LEFTOVER_REGISTERS: bool = cfg!(target_arch = "aarch64");

/// Calls the function at `entry` with the block of `words` words at `block`.
///
/// # Safety
/// The block is laid out for that function, and holds arguments it can take.
#[inline(always)]
pub unsafe fn call(entry: usize, block: *const u64, words: usize) {
    // SAFETY: the caller promises all that the two ways of calling need.
    unsafe {
        if words == INTEGERS {
            call_with_integers(entry, block)
        } else {
            call_with_all(entry, block, words - REGISTERS)
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn call_with_integers(entry: usize, block: *const u64) {
    // SAFETY: a function ignores the registers that it has no parameter for.
    unsafe {
        let [a, b, c, d, e, f] = block.cast::<[u64; INTEGERS]>().read();
        std::mem::transmute::<usize, unsafe extern "C" fn(u64, u64, u64, u64, u64, u64)>(entry)(
            a, b, c, d, e, f,
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn call_with_all(entry: usize, block: *const u64, stack_words: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov r11, rdi",
        "mov r10, rsi",
        // An odd number of words would leave the stack misaligned at the call.
        "test dl, 1",
        "jz 2f",
        "push rax",
        "2:",
        "test rdx, rdx",
        "jz 4f",
        "3:",
        "push qword ptr [r10 + 8 * rdx + 104]",
        "dec rdx",
        "jnz 3b",
        "4:",
        "movq xmm0, [r10 + 48]",
        "movq xmm1, [r10 + 56]",
        "movq xmm2, [r10 + 64]",
        "movq xmm3, [r10 + 72]",
        "movq xmm4, [r10 + 80]",
        "movq xmm5, [r10 + 88]",
        "movq xmm6, [r10 + 96]",
        "movq xmm7, [r10 + 104]",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
unsafe fn call_with_integers(entry: usize, block: *const u64) {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64);
    // SAFETY: a function ignores the registers that it has no parameter for.
    unsafe {
        let [a, b, c, d, e, f, g, h] = block.cast::<[u64; INTEGERS]>().read();
        std::mem::transmute::<usize, Function>(entry)(a, b, c, d, e, f, g, h);
    }
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn call_with_all(entry: usize, block: *const u64, stack_words: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x16, x0",
        "mov x9, x1",
        // The stack pointer must stay a multiple of 16.
        "add x10, x2, #1",
        "and x10, x10, #-2",
        "sub sp, sp, x10, lsl #3",
        "add x11, x9, #128",
        "cbz x2, 3f",
        "2:",
        "subs x2, x2, #1",
        "ldr x10, [x11, x2, lsl #3]",
        "str x10, [sp, x2, lsl #3]",
        "b.ne 2b",
        "3:",
        "ldp d0, d1, [x9, #64]",
        "ldp d2, d3, [x9, #80]",
        "ldp d4, d5, [x9, #96]",
        "ldp d6, d7, [x9, #112]",
        "ldp x0, x1, [x9]",
        "ldp x2, x3, [x9, #16]",
        "ldp x4, x5, [x9, #32]",
        "ldp x6, x7, [x9, #48]",
        "blr x16",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        "ret",
        ".cfi_endproc",
    )
}
